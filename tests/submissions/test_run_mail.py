from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from leaderboard import publishing
from leaderboard.accounts.run_mail import send_due_mail
from leaderboard.models import UnsentMail, User
from leaderboard.reviews import disputes
from tests import factories
from tests.factories import SECRET, graded_run
from tests.fullpass.accounts.stand_ins import mail_server
from tests.services import free_port

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def owner(submitter, settings):
    settings.MAIL_CONFIGURED, settings.SITE_URL = True, "https://board.example"
    User.objects.filter(id=submitter.id).update(email="lab@x.example")
    return User.objects.get(id=submitter.id)


def test_an_owner_hears_of_each_decision(owner, version, maintainer, mailoutbox):
    run = graded_run(version, owner, model="R&D")
    publishing.decline(run, maintainer, "Wrong <harness>.")
    publishing.publish(run, owner)
    publishing.approve(run, maintainer)
    disputes.close(disputes.open_dispute(run, owner, "a", "Why?"), maintainer, "It is right.")
    assert [mail.subject.removesuffix(": R&D in Harness H 1.0") for mail in mailoutbox] == [
        "Your run is graded",
        "Your run was declined",
        "Your run is public",
        "Your dispute was answered",
    ]
    graded, declined, _, answered = (mail.body for mail in mailoutbox)
    assert graded.startswith("R&D in Harness H 1.0")
    assert "Full-task completion: 33.3%\nCriterion coverage: 50.0%" in graded
    assert "waits for a maintainer" in graded
    assert "Wrong <harness>." in declined
    assert "Task a: grade unchanged.\n\nIt is right." in answered
    for mail in mailoutbox:
        assert mail.to == ["lab@x.example"]
        assert f"https://board.example/runs/{run.id}/" in mail.body
        assert SECRET not in mail.body


def test_an_owner_hears_why_a_run_was_rejected(owner, version, mailoutbox):
    run = factories.submit(owner, version, factories.run_files(["a"]))
    factories.work("validation")
    run.refresh_from_db()
    [mail] = mailoutbox
    assert mail.subject.startswith("Your run was rejected")
    assert 'Task "b" is missing. Add it, or tick' in mail.body


def test_no_mail_tells_of_what_was_undone(owner, version, mailoutbox):
    with transaction.atomic():
        graded_run(version, owner)
        transaction.set_rollback(True)
    assert mailoutbox == []


def test_a_mail_server_that_is_down_changes_no_decision(
    owner, version, maintainer, settings, caplog
):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    run = graded_run(version, owner)
    publishing.approve(run, maintainer)
    run.refresh_from_db()
    assert run.visibility == "published"
    assert "was not sent: ConnectionRefusedError" in caplog.text


def test_a_mail_that_met_a_failing_server_is_sent_later_and_once(owner, version, settings):
    with mail_server() as server:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
        server.handler.is_full = True
        graded_run(version, owner)
        server.handler.is_full = False
        send_due_mail()
        assert not server.handler, "It waits a minute first."
        for _ in range(2):
            UnsentMail.objects.update(due_at=timezone.now())
            send_due_mail()
        assert [mail["To"] for mail in server.handler] == ["lab@x.example"]


def test_a_mail_is_given_up_after_days(owner, version, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    graded_run(version, owner)
    long_ago = timezone.now() - timedelta(days=6)
    assert UnsentMail.objects.update(created_at=long_ago, due_at=long_ago) == 1
    send_due_mail()
    assert not UnsentMail.objects.exists()
