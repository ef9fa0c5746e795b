"""The dashboard in headless Chromium, against `laddernas serve` with a token."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from laddernas import Client, load_model
from tests.service import parts
from tests.service.browser import CHROMIUM, chromium
from tests.service.parts import ENDLESS, LADDERNAS, eventually

TOKEN = "a-token-for-tests"
MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE_MS = 120_000  # only ends a test that would hang

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    port = parts.free_port()
    env = parts.environment(home=tmp_path_factory.mktemp("dashboard"), token=TOKEN)
    with parts.running([LADDERNAS, "serve", "--port", port], env=env):
        eventually(lambda: parts.answers(f"http://127.0.0.1:{port}"))
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as launched:
        yield launched


@pytest.fixture
def client(url):
    with Client(url, token=TOKEN) as opened:
        yield opened
        for dataset in opened.datasets():
            opened.delete_dataset(dataset, with_searches=True)


@pytest.fixture
def errors():
    """What the console has complained of. A test takes out those that it causes."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def page(browser, url, errors):
    """Signed in. A request to another host, an alert or an uncaught exception is an error."""
    with browser.new_context(base_url=url) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.request.post("/v1/session", data={"token": TOKEN})
        opened = context.new_page()
        opened.on("console", lambda line: line.type == "error" and errors.append(line.text))
        opened.on("pageerror", lambda error: errors.append(error.stack))
        opened.on("dialog", lambda alert: errors.append(alert.message) or alert.dismiss())
        own = (f"{url}/", "data:")
        context.on("request", lambda r: r.url.startswith(own) or errors.append(r.url))
        yield opened


def caused(errors, cause):
    assert any(cause in error for error in errors)
    errors[:] = [error for error in errors if cause not in error]


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def downloaded(page, name, folder):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def tab_to(page, target):
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {target}")


def press(page, target):
    tab_to(page, target)
    page.keyboard.press("Enter")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_two_csv_files_to_predictions_and_markup_stays_text(page, client, tables, tmp_path):
    nodes = pd.read_csv(tables / "nodes.csv", dtype=str).rename(columns={"label": f"{MARKUP}y"})
    edges = pd.read_csv(tables / "edges.csv", dtype=str)
    marked = {"007": f"{MARKUP}id", "fine": f"{MARKUP}class"}
    nodes.replace(marked).to_csv(tmp_path / f"{MARKUP}.csv", index=False)
    edges.replace(marked).to_csv(tmp_path / "a=b.csv", index=False)

    page.goto("/")
    expect(page.get_by_text("No searches yet")).to_be_visible()
    page.get_by_role("link", name="New search").click()
    page.get_by_label("Nodes", exact=True).set_input_files(tmp_path / f"{MARKUP}.csv")
    page.get_by_label("Edges", exact=True).set_input_files(tmp_path / "a=b.csv")
    expect(page.locator(".preview")).to_have_count(2)
    expect(page.locator(".preview").first).to_contain_text(f"{MARKUP}id")
    page.get_by_label("Label column").select_option(f"{MARKUP}y")
    button(page, "Load graph").click()
    expect(card(page, "Loading report")).to_contain_text(f"{MARKUP}class")
    page.get_by_label("Candidates", exact=True).fill("300")
    page.get_by_label("Space", exact=True).select_option("paper")
    page.get_by_text("More search options").click()
    page.get_by_label("Seeds", exact=True).fill("2")
    page.get_by_label("Fix", exact=True).fill("epochs=20")
    button(page, "Start search").dblclick()

    predictions = pd.read_csv(downloaded(page, "Download predictions", tmp_path), dtype=str)
    (search,) = client.searches()
    assert (len(predictions), predictions.id[0]) == (300, f"{MARKUP}id")
    assert list(predictions.prediction.str.lstrip("'")) == list(client.predict(search).prediction)
    assert f"{MARKUP}class" in load_model(downloaded(page, "Download model", tmp_path)).classes
    assert (search.options.seeds, search.options.fix) == (2, {"epochs": 20})

    expect(page.get_by_role("heading", level=1)).to_have_text(f"{MARKUP}.csv")
    test_score = page.locator(".tiles dd").last.inner_text().partition("%")[0]
    assert float(test_score) == pytest.approx(100 * search.model.test, abs=0.051)
    expect(card(page, "Phases")).to_contain_text("Exploring 3 hops")
    ranking = card(page, "Top architectures")
    expect(ranking).to_contain_text("No graph")
    expect(ranking.locator("tbody svg")).to_have_count(10)
    expect(ranking.locator("tbody svg").first.locator("text")).to_have_text(
        [str(width) for width in search.best.hop_dims]
    )
    page.get_by_label("Most parameters").fill(str(limit := search.best.parameters - 1))
    ranks = [str(each.rank) for each in client.top(search, max_parameters=limit)]
    expect(ranking.locator(".rank")).to_have_text(ranks)
    expect(page.locator("canvas:visible")).to_have_count(3)

    page.get_by_role("link", name="The graph, explained").click()
    matrix = card(page, "Confusion matrix")
    expect(matrix).to_contain_text(f"{MARKUP}class")
    assert sum(map(int, matrix.locator("tbody td").all_inner_texts())) == search.dataset.test
    expect(card(page, "Homophily by hop")).to_contain_text("by chance")
    expect(page.locator("canvas:visible")).to_have_count(3)

    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    here = f"searches/{search.id}"
    for path in (here, f"{here}/graph", f"{here}/details", "searches", "datasets"):
        page.goto(f"/#/{path}")
        expect(page.locator("main")).to_contain_text(f"{MARKUP}.csv")
        expect(page.locator(".loading:visible")).to_have_count(0)
        assert page.locator("main img").count() == 0
        eventually(lambda: fits(page))


def test_an_ambiguous_upload_is_settled_by_choosing_a_column(page, client, errors, tmp_path):
    nodes = pd.DataFrame({"id": range(40), "plan": ["a", "b"] * 20, "left": [*"xxyy"] * 10})
    nodes["note"] = 'a "long"\nnote ' * 10_000  # so that only the file's head is previewed
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    pd.DataFrame({"from": range(39), "to": range(1, 40)}).to_csv(tmp_path / "e.csv", index=False)
    page.goto("/#/new")
    page.get_by_label("Edges", exact=True).set_input_files(tmp_path / "e.csv")
    page.get_by_label("Nodes", exact=True).set_input_files(tmp_path / "nodes.csv")
    button(page, "Load graph").click()
    expect(page.get_by_role("alert")).to_contain_text("Which column")
    caused(errors, "422")
    label = page.get_by_label("Label column")
    expect(label).to_be_focused()
    expect(page.get_by_role("alert")).to_contain_text("Name it with “Label column”.")
    expect(label.locator("option")).to_have_text(["Automatic", *nodes.columns])
    label.select_option("left")
    page.get_by_text("More loading options").click()
    page.get_by_role("group", name="Exclude").get_by_label("note").check()
    button(page, "Load graph").click()
    expect(card(page, "Loading report")).to_contain_text("excluded")
    assert client.datasets()[0].report.classes == ["x", "y"]
    page.get_by_label("Candidates", exact=True).fill("many")
    button(page, "Start search").click()
    expect(page.get_by_label("Candidates", exact=True)).to_have_attribute("aria-invalid", "true")
    caused(errors, "422")


def test_a_search_is_steered_by_keyboard(page, client, tmp_path):
    search = client.submit("example", **ENDLESS | {"finalists": 2})
    page.goto("/")
    press(page, page.get_by_role("link", name="example"))
    state = page.locator(".title .badge")
    expect(button(page, "Finish now")).to_be_visible()
    press(page, button(page, "Pause"))
    expect(state).to_have_text("Paused")
    assert client.status(search).state == "paused"
    expect(button(page, "Resume")).to_be_focused()
    page.keyboard.press("Enter")
    expect(state).to_have_text("Running")
    press(page, button(page, "Cancel"))
    page.keyboard.press("Escape")
    expect(button(page, "Cancel")).to_be_focused()
    assert client.status(search).active
    page.keyboard.press("Enter")
    press(page, button(page, "Cancel search"))
    expect(state).to_have_text("Cancelled")

    expect(page.locator("canvas:visible")).to_have_count(3)
    press(page, card(page, "Best reward over time").get_by_text("Show as a table"))
    last = card(page, "Best reward over time").get_by_role("row").last
    expect(last).to_contain_text(f"{client.status(search).candidates:,}")
    press(page, button(page, "Details of rank 1"))
    best = client.status(search).best
    expect(page.get_by_role("dialog")).to_contain_text(best.hash)
    (member,) = load_model(downloaded(page, "Download this model", tmp_path)).members
    assert (member.candidate.hash, best.finalist) == (best.hash, False)
    page.keyboard.press("Escape")
    press(page, button(page, "Finish now"))
    expect(state).to_have_text("Succeeded")
    press(page, button(page, "Delete"))
    press(page, button(page.get_by_role("dialog"), "Delete"))
    expect(page.get_by_text("No searches yet")).to_be_visible()


def test_signing_in_and_out(page, errors):
    page.context.clear_cookies()
    page.goto("/#/workers")
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("alert")).to_contain_text("not this server's token")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("tbody .badge")).to_have_text(re.compile("Idle|Training"))
    assert TOKEN not in page.evaluate("JSON.stringify([localStorage, document.cookie, location])")
    page.reload()
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.request.get("/v1/workers").status == 401
    caused(errors, "401")


def test_an_outage_is_shown_until_it_ends_and_a_missing_search_is_explained(page, errors):
    page.goto("/#/datasets")
    expect(page.get_by_text("No data sets yet")).to_be_visible()
    page.context.set_offline(True)
    expect(page.locator("#outage")).to_contain_text("cannot be reached")
    page.get_by_role("link", name="Searches").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    expect(page.get_by_text("No searches yet")).to_be_visible()
    caused(errors, "ERR_INTERNET_DISCONNECTED")
    page.goto(f"/#/searches/{MARKUP}")
    expect(page.get_by_role("alert")).to_contain_text("There is no search")
    caused(errors, "404")


def test_the_api_s_page_needs_no_other_host(page):
    page.goto("/docs")
    page.get_by_text("List Workers").click()
    button(page, "Try it out").click()
    button(page, "Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("200")
