"""Uses each page of the console as a person would: browse.py URL TOKEN."""

import os
import re
import shutil
import sys

from playwright.sync_api import expect, sync_playwright

url, token = sys.argv[1:]
expect.set_options(timeout=120_000)


def look(page, name):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{name} is wider than the window"
    if folder := os.environ.get("SKILLROUTE_TEST_SCREENSHOTS"):
        for scheme in "dark", "light":
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=f"{folder}/{name}-{scheme}.png", full_page=True)


def press(page, role, name):
    page.get_by_role(role, name=name, exact=True).first.press("Enter")


def visit(page, name):
    press(page, "link", name)
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def type_in(page, label, text):
    """The field must have the focus already: no mouse is used."""
    expect(page.get_by_label(label, exact=True)).to_be_focused()
    page.keyboard.press("Control+A")
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def sign_in(page):
    page.goto(url)
    type_in(page, "Token", "wrong")
    expect(page.get_by_role("status")).to_contain_text("unknown or revoked")
    type_in(page, "Token", token)


def playground(page):
    type_in(page, "Request", "帮我找一下三月份的发票, and how far is 5 miles in km?")
    expect(page.locator(".pick").get_by_role("link", name="unit_convert")).to_be_visible()
    expect(page.get_by_text("of 3,000 tokens")).to_be_visible()
    page.evaluate("document.getElementById('notice').replaceChildren()")
    look(page, "playground")
    type_in(page, "Request", "zorble the quux for me")
    expect(page.locator(".pick").get_by_role("link", name="invoice_lookup")).to_have_count(0)
    page.get_by_label("Another skill was right").fill("text_diff")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Learned")
    expect(page.locator(".pick").first).to_contain_text("text_diff")


def approvals(page):
    visit(page, "Approvals")
    expect(page.locator(".diff .good", has_text="多云")).to_be_visible()
    look(page, "approvals")
    page.get_by_label("Network access").press("Space")
    press(page, "button", "Approve weather")
    expect(page.get_by_role("button", name="Approve weather")).to_have_count(0)


def catalog(page):
    visit(page, "Catalog")
    expect(page.get_by_text("<img src=x")).to_be_visible()
    look(page, "catalog")
    type_in(page, "Search", "forecast")
    expect(page.locator("tbody tr")).to_have_count(1)
    visit(page, "weather")
    press(page, "link", "Diff from 1.0.0")
    expect(page.locator(".diff .bad", has_text="晴")).to_be_visible()
    look(page, "skill")
    page.get_by_label("Canary, %").fill("25")
    page.keyboard.press("Enter")
    expect(page.get_by_text("2.0.0 canary 25%")).to_be_visible()
    press(page, "button", "Promote 2.0.0")
    press(page, "button", "Roll back to 1.0.0")
    expect(page.get_by_text("1.0.0 is stable.")).to_be_visible()
    expect(page.get_by_role("cell", name="rollback")).to_be_visible()


def reports(page):
    visit(page, "Overlaps")
    expect(page.get_by_role("link", name="receipt_lookup").first).to_be_visible()
    look(page, "overlaps")
    visit(page, "Usage")
    expect(page.get_by_role("img", name="Calls.")).to_have_accessible_name(re.compile(r"all 3, failed 0"))
    look(page, "usage")
    visit(page, "Evals")
    page.get_by_label("Project").fill("shop")
    page.keyboard.press("Enter")
    expect(page.frame_locator("iframe").get_by_text("Recall@5").first).to_be_visible()
    look(page, "evals")


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1200, "height": 760})
    page.set_default_timeout(120_000)
    faults = []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
    for step in sign_in, playground, approvals, catalog, reports:
        step(page)
        assert not faults and page.title() != "injected", faults
