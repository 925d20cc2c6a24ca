"""The review page, as a clerk uses it."""

from playwright.sync_api import expect

LAPTOP = {"viewport": {"width": 1366, "height": 768}}
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}


class ReviewPage:
    def __init__(self, context, url, key, place=""):
        self.page, self.errors, self.requests = context.new_page(), [], []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(f"{url}/review#{place}")
        self.page.get_by_label("Your key").fill(key)
        self.page.keyboard.press("Enter")
        self.name, self.status = self.page.locator("#name"), self.page.get_by_role("status")
        expect(self.page.locator("[aria-current].control")).to_be_visible()

    def value(self, label):
        return self.page.get_by_label(label, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def word(self, text, nth=0):
        """The middle of it on the screen."""
        word = self.page.locator(".words").get_by_text(text, exact=True).nth(nth)
        word.scroll_into_view_if_needed()
        box = word.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)
        self.page.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def save(self):
        name = self.name.text_content()
        self.press("Control+Enter")
        expect(self.status).to_contain_text(f"Saved {name}.")
