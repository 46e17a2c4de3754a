def criterion_1(page):
    page.get_by_label("Your name").fill("Ada")
    with page.expect_navigation():
        page.get_by_role("button", name="Sign").click()
    page.goto("/")
    assert page.get_by_role("listitem").all_inner_texts() == ["Ada"]
