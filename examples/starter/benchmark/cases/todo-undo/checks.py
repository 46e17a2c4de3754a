"""Checks for undoing deletions in a to-do list."""

from collections import namedtuple

from playwright.sync_api import expect

Task = namedtuple("Task", "title done")

# In both lists the second and third tasks differ in whether they are done.
TASKS = [
    Task("Light the deck oven", done=True),
    Task("Feed the rye starter", done=False),
    Task("Shape the baguettes", done=True),
    Task("Glaze the cinnamon buns", done=False),
    Task("Count the till float", done=False),
    Task("Chalk up the specials", done=False),
]
FLIPPED = [
    Task("Sign for the flour", done=False),
    Task("Proof the croissants", done=True),
    Task("Slice the tin loaves", done=False),
    Task("Grind the coffee", done=True),
    Task("Put out the benches", done=False),
]


def settle(page):
    """Let the app draw its answer to the last action, transitions included."""
    page.evaluate(
        """async () => {
            await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
            const ending = document.getAnimations()
                .filter((animation) => animation.effect.getComputedTiming().endTime < 2000);
            await Promise.allSettled(ending.map((animation) => animation.finished));
        }"""
    )


def rows(page):
    expect(page.locator("#left")).not_to_be_empty()
    return page.locator("#tasks li:visible").filter(has=page.get_by_role("checkbox"))


def listed(page):
    found = rows(page).evaluate_all(
        """rows => rows.map((row) => [
            (row.querySelector("label") ?? row).textContent.trim(),
            row.querySelector("input")?.checked,
        ])"""
    )
    return [Task(*row) for row in found]


def titles(tasks):
    return [task.title for task in tasks]


def row(page, task):
    found = rows(page).filter(has_text=task.title)
    assert found.count() == 1, f'"{task.title}" is not on the list exactly once'
    return found


def delete(page, task):
    row(page, task).get_by_role("button", name="Delete").click()
    settle(page)
    assert task.title not in titles(listed(page)), f'"{task.title}" was not deleted'


def undo_button(page):
    return page.get_by_role("button", name="Undo", disabled=False)


def undo(page, task):
    assert undo_button(page).count() > 0, f'There is no Undo button to bring back "{task.title}"'
    undo_button(page).first.click()
    settle(page)
    assert task.title in titles(listed(page)), f'Undo did not bring back "{task.title}"'


def assert_left(page, tasks):
    wanted = f"{sum(not task.done for task in tasks)} left to do"
    text = page.locator("#left").inner_text().strip()
    assert text == wanted, f'The count says "{text}", not "{wanted}"'


def names_deletion(page, tasks):
    for task in tasks[1:3]:
        delete(page, task)
        text = " ".join(page.locator("#status").inner_text().split())
        assert f"Deleted: {task.title}" in text, f'Deleting "{task.title}" reports "{text}"'


def restores(page, tasks):
    # Ticking first tells the state at deletion from the state in data.json.
    row(page, tasks[1]).get_by_role("checkbox").click()
    settle(page)
    before, verdict = listed(page), None
    for task in tasks[1:4]:
        delete(page, task)
        undo(page, task)
        if listed(page) != before:
            verdict = "PARTIAL"
    return verdict


def restores_several(page, tasks):
    deleted = [tasks[3], tasks[0], tasks[2]]
    for task in deleted:
        delete(page, task)
    while deleted:
        undo(page, deleted.pop())
        early = set(titles(deleted)) & set(titles(listed(page)))
        assert not early, f"One press of Undo also brought back {sorted(early)}"
    assert titles(listed(page)) == titles(tasks), f"The list ends as {titles(listed(page))}"


def offers_undo(page, tasks):
    expect(rows(page).first).to_be_visible()
    assert undo_button(page).count() == 0, "Undo is offered before any deletion"
    delete(page, tasks[0])
    undo(page, tasks[0])
    assert undo_button(page).count() == 0, "Undo is still offered with nothing to undo"


def recounts(page, tasks):
    gone = next(task for task in tasks if not task.done)
    delete(page, gone)
    assert_left(page, [task for task in tasks if task != gone])
    undo(page, gone)
    assert_left(page, tasks)


def works_as_before(page, tasks):
    assert listed(page) == tasks, f"The list opens as {listed(page)}"
    added = Task("Wipe the counter", done=True)
    page.get_by_label("New task").fill(added.title)
    page.get_by_role("button", name="Add", exact=True).click()
    settle(page)
    row(page, added).get_by_role("checkbox").check()
    delete(page, tasks[0])
    assert listed(page) == [*tasks[1:], added], f"The list ends as {listed(page)}"
    assert_left(page, tasks[1:])


def criterion_1(page):
    return names_deletion(page, TASKS)


def refute_1(page):
    return names_deletion(page, FLIPPED)


def criterion_2(page):
    return restores(page, TASKS)


def refute_2(page):
    return restores(page, FLIPPED)


def criterion_3(page):
    return restores_several(page, TASKS)


def refute_3(page):
    return restores_several(page, FLIPPED)


def criterion_4(page):
    return offers_undo(page, TASKS)


def criterion_5(page):
    return recounts(page, TASKS)


def refute_5(page):
    return recounts(page, FLIPPED)


def criterion_6(page):
    return works_as_before(page, TASKS)


def refute_6(page):
    return works_as_before(page, FLIPPED)
