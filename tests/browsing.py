"""Moving about a report in Chromium."""

import csv

CUT_OFF = """
[...document.querySelectorAll("html, #tabs, .table, .name, .label, .judged, .legend, h3")]
  .filter(node => node.scrollWidth > node.clientWidth + 1).map(node => node.outerHTML.slice(0, 200))
"""


def go(page, selector):
    """Opens the view and the tab of the first match, by its address."""
    found = page.locator(selector).first
    found.evaluate("node => { location.hash = node.closest('[id]').id; }")
    found.wait_for()
    return found


def chart(page, name):
    """Goes to it, since charts are drawn as they come into view."""
    canvas = page.locator(f"[id$='-{name}'] .canvas").first
    tab = canvas.evaluate("node => node.closest('section').dataset.tab")
    if not canvas.is_visible():
        page.locator("#tabs").get_by_text(tab).click()
    canvas.scroll_into_view_if_needed()
    canvas.locator(".nsewdrag").wait_for(state="attached")
    return canvas


def drawn(page, name, expression):
    chart(page, name)
    page.wait_for_timeout(200)
    return chart(page, name).evaluate(f"plot => {expression}")


def saved(page, holder, kind):
    """The path of the file that the holder's button gives."""
    with page.expect_download() as download:
        holder.get_by_label(f"Save as {kind}").first.click()
    return download.value.path()


def saved_rows(page, holder):
    with saved(page, holder, "CSV").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))
