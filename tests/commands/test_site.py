"""The site of the committed notebooks, as a reader meets it in Chromium, with no network."""

import json
import re
import shutil
from inspect import signature
from urllib.parse import unquote, urlsplit

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from conftest import ROOT, run_all
from playwright.sync_api import expect

import genrotda
from genrotda.commands.front import front_page, run_note
from genrotda.commands.site import notebook_page

SCREENS = {"laptop": {"width": 1366, "height": 768}, "phone": {"width": 390, "height": 844}}
MANIFEST = json.loads((ROOT / "figures/manifest.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    out = tmp_path_factory.mktemp("site")
    for folder in "figures", "notebooks":
        shutil.copytree(ROOT / folder, out / folder)
    done = run_all("report", "--out", out, "--binder", "owner/name")
    assert (done.returncode, done.stderr) == (0, "")  # Sphinx warns of a broken link
    return out / "report"


@pytest.fixture(params=SCREENS)
def tab(request, browser):
    page = browser.new_context(viewport=SCREENS[request.param], offline=True).new_page()
    problems = []
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("requestfailed", lambda request: problems.append(f"{request.failure} {request.url}"))
    yield page
    assert [text for text in problems if "ERR_ABORTED file:" not in text] == []  # by the next page


def soup(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def test_the_first_page_opens_with_the_method_and_links_each_finding_to_its_table(site, tab):
    tab.goto((site / "index.html").as_uri())
    expect(tab.locator("article img")).to_be_in_viewport()
    findings = ["Main results", "Multi-year", "Robustness", "Ablation"]
    expect(tab.locator("article h3")).to_contain_text(findings)
    for name in "main_results", "multi_year", "all_pairs", "robustness_rise", "ablation", "places":
        tab.goto((site / "index.html").as_uri())
        tab.get_by_role("link", name=name, exact=True).click()
        expect(tab.locator(f"#table-{name} table")).to_be_in_viewport()


def test_the_first_page_and_the_readme_tell_one_story_with_the_tables_numbers(site):
    first, readme = (
        [" ".join(item.text.split()) for item in soup(site / page).select("article li")]
        for page in ("index.html", "README.html")
    )
    findings = [line for line in first if line.startswith("We find")]
    assert len(findings) == 4
    assert findings == [line for line in readme if line.startswith("We find")]

    def table(name, *index):
        return pd.read_csv(site / f"figures/tables/{name}.csv", index_col=list(index))

    main, pairs = table("main_results", "method").mae, table("all_pairs", "method").mae
    assert re.findall(r"0\.\d+", findings[0]) == [
        f"{main[m]:.4f}" for m in ("Gen-ROTDA", main.idxmin())
    ]
    assert f"Fine-tuning's {pairs['Fine-tuning']:.4f}" in findings[1]
    rise = table("robustness_rise", "kind", "method").difference["spikes"]
    assert re.findall(r"\+0\.\d+", findings[2]) == [
        f"{rise[m]:+.4f}" for m in ("Gen-ROTDA", "Gen-OTDA")
    ]
    assert (
        f"{table('ablation', 'variant').difference['no trimming']:+.4f} without trimming"
        in findings[3]
    )
    saved = table("place_count_transfer", "place").difference["Münster"]
    assert any(re.search(f"whole numbers.*{saved:+.1f}% in Münster", line) for line in first)


@pytest.mark.parametrize("name", ["03_generator", "04_robust_ot", "07_robustness"])
def test_each_slider_changes_the_picture(site, tab, name):
    tab.goto((site / f"notebooks/{name}.html").as_uri())
    sliders = tab.locator(".sliders input[type=range]")
    expect(sliders.first).to_be_visible()

    def dots():
        marks = tab.locator(".sliders .role-mark.mark-symbol path")
        return marks.evaluate_all("all => all.map(mark => mark.getAttribute('transform'))")

    for slider in sliders.all():
        before = dots()
        slider.press("End" if slider.input_value() == "1" else "Home")
        tab.evaluate("new Promise(requestAnimationFrame)")
        assert len(dots()) == len(before) > 0
        assert dots() != before
        value = slider.evaluate("slider => slider.labels[0].innerText").strip()
        expect(tab.locator(".sliders .role-title-text")).to_contain_text(value)
    picture = tab.locator(".sliders svg").first.bounding_box()
    assert 300 < picture["width"] <= tab.viewport_size["width"] - picture["x"]


def test_a_download_arrives_and_holds_the_pages_numbers(site, tab):
    tab.goto((site / "notebooks/05_main_results.html").as_uri())
    table = tab.locator(".output", has=tab.locator(".result-table")).first

    def downloaded(place, form):
        with tab.expect_download() as download:
            place.get_by_role("link", name=form).first.click()
        return download.value.path()

    saved = pd.read_csv(downloaded(table, "CSV"))
    shown = [row.locator("td").all_inner_texts() for row in table.locator("tbody tr").all()]
    assert shown[-1][2] == "0.8625"  # the paper's figure, beside ours
    assert [row[:2] for row in shown] == [
        [row.method, f"{row.mae:.4f} ± {row.mae_seed_sd:.4f}"] for row in saved.itertuples()
    ]
    assert f"{saved.mae.min():.4f}" in table.locator("td:nth-child(2) strong").inner_text()
    assert f"{saved.mae[0]:.4f}" in downloaded(table, "LaTeX").read_text("utf-8")
    pdf = (site / "figures/05_scores.pdf").read_bytes()
    assert downloaded(tab.locator(".result-figure"), "PDF").read_bytes() == pdf


def test_every_page_fits_the_screen_and_has_its_pictures_and_equations(site, tab):
    is_phone = tab.viewport_size == SCREENS["phone"]
    for page in [*site.glob("notebooks/*.html"), *site.glob("[dh]*/*.html"), site / "README.html"]:
        tab.goto(page.as_uri())
        expect(tab.locator("article .math:not(:has(svg))")).to_have_count(0)
        expect(tab.locator("[data-mml-node=merror]")).to_have_count(0)
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.name
        equations = tab.locator("mjx-container[display] > svg").evaluate_all(
            "all => all.map(svg => svg.getBoundingClientRect().width / svg.width.baseVal.value)"
        )
        assert all(scale > 0.95 for scale in equations), page  # a long one scrolls
        pictures = tab.locator(".result-figure img").evaluate_all(
            "all => all.map(image => image.width / image.naturalWidth)"
        )
        # The text is 12 points, at 160 dots an inch.
        assert all(12 / 72 * 160 * scale > (10 if is_phone else 12) for scale in pictures), page


def test_the_menu_the_search_and_the_next_link_lead_to_pages(site, tab):
    tab.goto((site / "index.html").as_uri())
    if tab.viewport_size == SCREENS["phone"]:
        tab.locator(".mobile-header .nav-overlay-icon").click()
    tab.locator(".sidebar-tree").get_by_text("03 The generator").click()
    tab.locator("a.next-page").click()
    expect(tab.locator("h1")).to_contain_text("04 Robust optimal transport")
    expect(tab.get_by_text("def sinkhorn")).to_be_visible()
    expect(tab.get_by_text("read_parameters(globals())")).to_be_hidden()
    expect(tab.locator("pre:visible", has_text=re.compile(r"say\(|panels\("))).to_have_count(0)
    tab.goto((site / "search.html").as_uri() + "?q=underflow")
    found = tab.locator("#search-results li", has_text="04 Robust optimal transport")
    expect(found.locator("p")).to_contain_text("underflow", ignore_case=True)


def test_search_finds_each_public_name_first_in_the_reference(site, browser):
    tab = browser.new_page(offline=True)
    for name in genrotda.__all__:
        tab.goto(f"{(site / 'search.html').as_uri()}?q={name}")
        first = tab.locator("#search-results li").first
        expect(first.locator("a")).to_have_attribute("href", re.compile(rf"reference.*\.{name}$"))
    reference = soup(site / "docs/reference.html")
    for name in "GenROTDA", "compare", "read_demand":
        shown = reference.find(id=f"genrotda.{name}").select(".sig-param > .n")
        assert [word.text for word in shown] == list(signature(getattr(genrotda, name)).parameters)


def test_every_download_and_every_page_opens_by_a_click(site, browser):
    """Of several links to one file, the first is clicked. A link's place in a page must exist."""
    tab, clicked = browser.new_page(offline=True), set()
    pages = {page: soup(page) for page in sorted(site.rglob("*.html"))}
    for page, html in pages.items():
        for link in html.select("a[href]"):
            address = urlsplit(link["href"])
            if address.scheme:
                continue
            target = (page.parent / unquote(address.path)).resolve() if address.path else page
            if address.fragment:
                assert pages[target].find(id=unquote(address.fragment)), (page.name, address)
            if target in clicked or not address.path:
                continue
            clicked.add(target)
            if tab.url != page.as_uri():
                tab.goto(page.as_uri())
            same = tab.locator(f'a[href="{link["href"]}"]').first
            if link.has_attr("download"):
                tab.wait_for_timeout(110)  # Chromium allows ten downloads a second
                with tab.expect_download() as download:
                    same.evaluate("link => link.click()")
                assert download.value.suggested_filename == target.name
                assert download.value.path().read_bytes() == target.read_bytes(), target.name
            else:
                same.evaluate("link => link.click()")
                tab.wait_for_url(re.compile(re.escape(target.as_uri())))
    assert set(site.glob("_downloads/*/*")) < clicked
    assert len(clicked) > 200


def test_every_link_leads_somewhere_and_every_output_is_offered(site):
    linked = set()
    for page in site.rglob("*.html"):
        html = soup(page)
        for tag in html.select("a[href], link[href], [src], [srcset]"):
            address = urlsplit(tag.get("href") or tag.get("src") or tag["srcset"])
            assert tag.name == "a" or not address.netloc, (page.name, address)
            if address.path and not address.scheme:
                linked.add((page.parent / unquote(address.path)).resolve())
        if page.name not in ("search.html", "genindex.html"):
            assert html.select(".run-note"), page.name
    assert [path for path in linked if not path.exists()] == []
    assert set(site.glob("figures/**/*.*")) <= linked
    assert len(list(site.glob("figures/*.pdf"))) == len(list(ROOT.glob("figures/*.pdf")))
    assert not list(site.rglob("solution*"))
    binder = "mybinder.org/v2/gh/owner/name/HEAD?urlpath=lab/tree/notebooks/01_data_prep.ipynb"
    assert binder in (site / "notebooks/01_data_prep.html").read_text("utf-8")


def test_every_picture_is_shown_with_its_description_and_no_formula_is_left_as_text(site):
    pages = [soup(page) for page in site.glob("notebooks/*.html")]
    pictures = [image for page in pages for image in page.select(".result-figure img")]
    assert len(pictures) == len(list(ROOT.glob("figures/*.png")))
    assert all(len(image["alt"]) > 20 for image in pictures)
    for page in pages:
        for formula in page.select(".math"):
            formula.decompose()
        prose = "".join(paragraph.text for paragraph in page.select("article p"))
        assert "$" not in prose
        assert "\\" not in prose


def test_every_shown_number_is_in_that_row_of_the_csv(site):
    tables = 0
    for page in site.glob("notebooks/*.html"):
        for table in soup(page).select(".result-table"):
            tables += 1
            saved = pd.read_csv(page.parent / table.find_next("a", string="CSV")["href"])
            numbers = saved.select_dtypes("number").to_numpy(float)
            aligned = re.findall(r"(\.col\d+) \{\s*text-align: right", table.style.string)
            on_the_right = ", ".join(aligned)
            assert bool(aligned) == (numbers.size > 0)
            for row, values in zip(table.select("tbody tr"), numbers, strict=True):
                shown = " ".join(cell.text for cell in row.select(f"td:is({on_the_right})"))
                for number in re.findall(r"[-+]?[\d.]+", shown):
                    digits = len(number.partition(".")[2])
                    assert (abs(values - float(number)) <= 0.5001 * 10**-digits).any(), shown
    assert tables > 30


FILES = {name: ROOT / name for record in MANIFEST.values() for name in record["outputs"]}


def first_page(other_files):
    return " ".join(front_page(MANIFEST, FILES | other_files, []).split())


def test_a_table_that_differs_from_its_file_is_not_offered():
    def page(files):
        path = FILES["notebooks/05_main_results.ipynb"]
        return nbformat.writes(notebook_page(path, MANIFEST["05_main_results"], files))

    same = page(FILES)
    assert 'tables/main_results.csv\\" download' in same
    assert "was changed after that run" not in same
    other = {"figures/tables/main_results.csv": ROOT / "figures/tables/split.csv"}
    changed = page(FILES | other)
    assert 'tables/main_results.csv\\" download' not in changed
    assert "was changed after that run" in changed


def test_the_first_page_follows_the_table_of_verdicts(tmp_path):
    table = "figures/tables/claims.csv"
    changed = pd.read_csv(ROOT / table).assign(verdict="It does not come out. Why not? No.")
    changed["we find"] = "In <Oslo>, *no*."
    changed.to_csv(tmp_path / "claims.csv", index=False)
    text = first_page({table: tmp_path / "claims.csv"})
    assert text.count(r"**We find:** Something else. In \<Oslo\>, \*no\*.") == 4


@pytest.mark.parametrize("more", [{}, {"case": "spikes", "holds": 1, "tie": 8, "fails": 10}])
def test_the_first_page_shows_the_numbered_claims_that_earlier_versions_stored(more, tmp_path):
    stored = pd.DataFrame({"claim": range(1, 8), "paper_says": "It <wins>", "verdict": "supported"})
    stored.assign(**more).to_csv(tmp_path / "claims.csv", index=False)
    text = first_page({"figures/tables/claims.csv": tmp_path / "claims.csv"})
    assert rf"**Claim 7:** It \<wins\>{' (spikes)' * bool(more)}: **supported**" in text
    assert text.count(r"It \<wins\>") == 7


@pytest.mark.parametrize(
    ("code", "is_folded"),
    [
        ("settings = study.read_parameters(globals())", True),
        ("show.say('It wins.')", True),
        ("figure, axes = show.panels(2)", True),
        ("page.table(scores, 'scores')", True),
        ("essay(plan)", False),
    ],
)
def test_set_up_plots_and_sentences_are_folded(code, is_folded, tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbformat.write(notebook, tmp_path / "13_mine.ipynb")
    title, cell = notebook_page(tmp_path / "13_mine.ipynb", MANIFEST["00_overview"], {}).cells
    assert "13_mine" in title.source
    assert ("hide-input" in cell.metadata.get("tags", [])) == is_folded


def test_a_page_shows_its_parameters():
    page = notebook_page(ROOT / "notebooks/09_claims.ipynb", MANIFEST["09_claims"], FILES)
    [cell] = [cell for cell in page.cells if "panel_pairs: int" in cell.source]
    assert cell.metadata.tags == ["parameters"]


def test_the_note_names_the_run_and_a_files_name_stays_text():
    record = MANIFEST["11_your_own_data"]
    assert "Jersey City, 26 months from 2021-03" in run_note(record | {"months": ["2021-03"] * 26})
    own = record | {"own data": True, "inputs": [{"name": "<img>\n\n# a.csv"}]}
    own["parameters"] = record["parameters"] | {"seeds": 3}
    assert "your own data: &lt;img&gt; # a.csv. Parameters: seeds = 3." in run_note(own)


def test_the_menus_headings_are_plain_text():
    page = front_page(MANIFEST, FILES, ["notebooks/05_main_results.ipynb"])
    assert ":caption: The paper's experiments" in page
