"""The seller's page, in a real browser."""

import io
import json
import tempfile
import threading
from pathlib import Path

import exports
import pytest
from helpers import write

import hushrec
from hushrec.privacy.ledger import seller_ledger_path
from hushrec.web.seller_page import create_app, listen

ROWS = exports.reviews()


@pytest.fixture
def page(browser_page):
    server, address = listen()
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    requests = []
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.goto(address)
    browser_page.get_by_label("The name that").fill("acme")
    exports.catalog().write_csv("catalog.csv")
    browser_page.set_input_files("#catalog", "catalog.csv")
    yield browser_page
    server.shutdown()
    assert all(url.removeprefix("blob:").startswith(f"http://127.0.0.1:{server.port}/") for url in requests)


def check(page):
    page.get_by_role("button", name="Check my files").click()
    page.wait_for_selector("#outcome h2")


def download(page, link="#download"):
    with page.expect_download() as pending:
        page.locator(link).press("Enter")
    return Path(pending.value.path())


@pytest.mark.parametrize(
    ("vendor", "ending"), list(zip(exports.VENDORS, ["csv", "xlsx", "csv", "csv", "jsonl"], strict=True))
)
def test_each_export_reaches_a_publication(page, vendor, ending):
    page.set_input_files("#ratings", exports.save(exports.export(vendor, ROWS), f"reviews.{ending}"))
    page.set_input_files("#products", exports.save(exports.products(vendor), "products.csv"))
    page.get_by_role("radio", name="Exact").check()
    check(page)
    page.click("#make")
    assert hushrec.read_publication(download(page)).items.rows() == exports.expected(ROWS)
    assert "secret" not in page.content().lower()


def test_by_keyboard_noise_is_drawn_once_and_only_when_asked(page):
    exports.export("amazon", ROWS).write_csv("reviews.csv")
    page.on("filechooser", lambda chooser: None)  # from the start, as a listener takes effect a moment later
    page.get_by_label("The name that").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    chooser.value.set_files("reviews.csv")
    files = []
    for _ in range(2):
        page.get_by_label("The name that").press("Enter")
        page.wait_for_selector("#make")
        assert seller_ledger_path("acme").exists() == bool(files)
        for _ in range(20):
            if page.evaluate("document.activeElement.id") != "make":
                page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        files.append(download(page, "#download:focus").read_text())
        assert files[-1] == page.input_value("#publication")
    assert files[0] == files[1]
    assert json.loads(files[0])["privacy"]["mode"] == "private"


def test_columns_and_matches_can_be_mended_and_text_stays_text(page):
    odd = "</textarea><img src=x onerror=alert(1)>"
    page.set_input_files(
        "#ratings", write("r.csv", "<b>Who</b>,item,rating\n" + "".join(f"{n},{odd},4\n" for n in range(5)))
    )
    page.get_by_role("radio", name="Exact").check()
    check(page)
    assert "no column for the user" in page.get_by_role("alert").inner_text()
    page.select_option("[name='ratings.user']", "<b>Who</b>")
    listed = download(page, "[data-from=unmatched]").read_text()
    assert page.locator("#outcome img, #outcome b").count() == 0
    page.set_input_files("#mapping", write("m.csv", listed.replace(f"{odd},", f"{odd},market-1")))
    check(page)
    page.click("#make")
    assert hushrec.read_publication(download(page)).items.rows() == [("market-1", 4, 5)]


def test_saved_pages_reach_a_publication(page):
    page.get_by_role("radio", name="Already public").check()
    saved = [write(f"{n}.html", exports.product_page(exports.rated_product(f"market-{n}", 4))) for n in range(2)]
    page.set_input_files("#shown", saved)
    check(page)
    assert len(hushrec.read_publication(download(page)).items) == 2


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/token/make", {"Origin": "http://shop.example"}),
        ("/token/make", {"Origin": "null"}),
        ("/token/make", {"Sec-Fetch-Site": "same-site"}),
        ("/token/make", {"Host": "rebound.example"}),
        ("/guess/make", {}),
    ],
)
def test_other_sites_are_refused(path, headers):
    form = {"seller": "acme", "protection": "exact", "ratings": (io.BytesIO(b"user,item,rating\na,x,1"), "r.csv")}
    assert create_app("token").test_client().post(path, headers=headers, data=form).status_code in (400, 403, 404)
    assert not seller_ledger_path("acme").exists()


def test_an_upload_never_reaches_the_disk(monkeypatch):
    def refuse(*arguments, **options):
        raise AssertionError("a temporary file was made")

    content = exports.export("amazon", exports.reviews(3000)).write_csv()
    body = f'--b\r\nContent-Disposition: form-data; name="ratings"; filename="r"\r\n\r\n{content}\r\n'
    for name, value in (("seller", "acme"), ("protection", "exact")):
        body += f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
    monkeypatch.setattr(tempfile, "_mkstemp_inner", refuse)
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    client = create_app("token").test_client()
    answer = client.post("/token/make", data=f"{body}--b--", content_type="multipart/form-data; boundary=b")
    assert "Download the file" in answer.text
    assert all(b"SECRET" not in path.read_bytes() for path in Path().rglob("*") if path.is_file())
