"""Agents that this site runs itself, and the money that they spend. Amounts are US dollars."""

import uuid

from django.db import models
from django.urls import reverse

from leaderboard.models import BenchmarkVersion, Run, User
from submissions.models.jobs import Job


class Allowance(models.Model):
    """What a maintainer lets a person spend on launches, in all."""

    person = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="allowance")
    amount = models.FloatField()

    def __str__(self) -> str:
        return f"allowance of {self.person}"


class Launch(models.Model):
    """A run for each model, harness and repeat, under one budget. Its state is that of its runs."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    version = models.ForeignKey(BenchmarkVersion, models.PROTECT, related_name="launches")
    # A person or a team, as on its runs.
    owner = models.ForeignKey(User, models.PROTECT, related_name="launches")
    # Whose allowance it draws on.
    started_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    # The sender's own, by which a repeated request is recognised.
    key = models.UUIDField(default=uuid.uuid4)
    repeats = models.PositiveIntegerField()
    follow_ups = models.PositiveIntegerField()
    budget = models.FloatField()
    # The sum of its calls' costs.
    charged = models.FloatField(default=0)
    # A call was refused for lack of money, so no task starts until the budget is raised.
    is_out_of_budget = models.BooleanField(default=False)
    # The most that the last refused call could have cost.
    refused = models.FloatField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint("started_by", "key", name="one_launch_per_key")]

    def __str__(self) -> str:
        return f"launch {self.id}"

    def get_absolute_url(self) -> str:
        return reverse("launch", args=[self.id])


class LaunchedRun(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="launched")
    launch = models.ForeignKey(Launch, models.CASCADE, related_name="runs")
    # As the configuration names them. The run's own names may be merged with others.
    model = models.CharField(max_length=100)
    harness = models.CharField(max_length=40)
    repeat = models.PositiveIntegerField()
    # The sum of its calls' costs, over all attempts.
    charged = models.FloatField(default=0)

    def __str__(self) -> str:
        return f"run {self.run_id} of launch {self.launch_id}"


class ModelCall(models.Model):
    """One call by an agent. Kept even if its attempt then failed, since it was paid for."""

    class State(models.TextChoices):
        # Under way, or its worker died.
        OPEN = "open"
        COUNTED = "counted"
        # It ended without the provider's figures.
        ASSUMED = "assumed"

    id = models.UUIDField(primary_key=True)
    launch = models.ForeignKey(Launch, models.CASCADE, related_name="calls")
    job = models.ForeignKey(Job, models.CASCADE, related_name="calls")
    attempt = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    # The most that it can cost, unless it is counted.
    cost = models.FloatField()
    # The provider's own figures.
    fresh_input = models.PositiveIntegerField(default=0)
    cache_read = models.PositiveIntegerField(default=0)
    cache_write = models.PositiveIntegerField(default=0)
    output = models.PositiveIntegerField(default=0)
    served_model = models.CharField(max_length=200, blank=True)

    class Meta:
        indexes = [models.Index(fields=["launch", "state"])]

    def __str__(self) -> str:
        return f"call {self.id} of job {self.job_id}"
