"""What a reader would find cut off."""

_CUT_OFF = """() => [...document.querySelectorAll("html, main :not(input, select, svg, svg *)")]
    .filter((node) => node.clientWidth && node.scrollWidth > node.clientWidth + 1)
    .filter((node) => !node.parentElement || getComputedStyle(node).overflowX !== "visible")
    .map((node) => node.outerHTML.slice(0, 200))"""


def assert_nothing_is_cut_off(page, *widths):
    for width in widths:
        page.set_viewport_size({"width": width, "height": 640})
        cut_off = page.evaluate(_CUT_OFF)
        assert not cut_off, (width, cut_off)
