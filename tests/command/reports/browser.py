"""Looks at a report in headless Chromium, and prints what it finds as JSON.

browser.py page FILE light|dark [PICTURE]
browser.py perfetto FILE VIEWER_FOLDER QUERY...
"""

import json
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

WIDTH = 1100
PATIENCE_S = 90

SURVEY = """
const all = selector => [...document.querySelectorAll(selector)];
const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
    .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, i) => sum + part * [0.2126, 0.7152, 0.0722][i], 0);
const paper = luminance(getComputedStyle(document.body).backgroundColor);
const contrast = element => {
    const style = getComputedStyle(element);
    const ink = luminance(element instanceof SVGElement ? style.fill : style.color);
    return (Math.max(ink, paper) + 0.05) / (Math.min(ink, paper) + 0.05);
};
const box = element => element.getBoundingClientRect();
const overlap = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1;
const labels = all("svg text");
const heightOf = selector => all(selector).map(shape => shape.getBBox())
    .map(b => [b.y, b.y + b.height])[0];
const inked = "h1, h2, p, li, td, th, code, footer, figcaption, text, .mark path";
return {
    text: document.body.innerText,
    is_dark: paper < 0.5,
    least_contrast: Math.min(...all(inked).map(contrast)),
    tags: [...new Set(all("*").map(element => element.localName))].sort(),
    handlers: all("*").flatMap(element => element.getAttributeNames())
        .filter(name => name.startsWith("on")),
    requests: performance.getEntriesByType("resource").length,
    scrolls_sideways: document.documentElement.scrollWidth > innerWidth,
    labels: labels.map(label => label.textContent),
    clashes: labels.filter((a, i) => labels.slice(0, i).some(b => overlap(box(a), box(b)))
        || box(a).right > box(a.ownerSVGElement).right).length,
    marks: all(".mark").map(mark => mark.classList[1]),
    used: heightOf(".used"), limit: heightOf(".limit"), reserve: heightOf(".reserve"),
};
"""

QUERY = """
const [query, done] = arguments;
window.ctx.engine.query(query).then(result => {
    const rows = [];
    for (const row = result.iter({}); row.valid(); row.next())
        rows.push(result.columns().map(column => String(row.get(column))));
    done(rows);
}, error => done(String(error)));
"""


def start_browser():
    options = webdriver.ChromeOptions()
    for flag in (
        "--headless=new",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--hide-scrollbars",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--window-size={WIDTH},900",
    ):
        options.add_argument(flag)
    options.ignore_local_proxy_environment_variables()
    return webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)


def survey_page(browser, path, scheme, picture=None):
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    browser.get(Path(path).resolve().as_uri())
    if picture:
        height = browser.execute_script("return document.documentElement.scrollHeight")
        size = {"width": WIDTH, "height": height, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.save_screenshot(picture)
    return browser.execute_script(SURVEY)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def query_perfetto(browser, path, viewer, *queries):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=viewer))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    browser.get(f"http://127.0.0.1:{server.server_port}/?testing=1")
    wait = WebDriverWait(browser, PATIENCE_S)
    chooser = wait.until(lambda _: browser.find_element("css selector", "input[type=file]"))
    chooser.send_keys(str(Path(path).resolve()))
    wait.until(lambda _: browser.execute_script("return Boolean(window.ctx?.engine)"))
    browser.set_script_timeout(PATIENCE_S)
    return [browser.execute_async_script(QUERY, query) for query in queries]


with start_browser() as chromium:
    action = {"page": survey_page, "perfetto": query_perfetto}[sys.argv[1]]
    print(json.dumps(action(chromium, *sys.argv[2:])))
