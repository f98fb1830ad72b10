"""The kinds of request in an access log."""

from tsum_spark.dataset.http_requests import HttpColumns


def test_a_missing_file_that_every_crawler_asks_for_is_no_rejection(spark):
    paths = ["/robots.txt", "/sitemap_index.xml", "/ads.txt", "/sitemap/shell.php", "/.env"]
    requests = spark.createDataFrame([(path, "404") for path in paths], ["path", "status"])
    rejected = requests.where(HttpColumns("status", "path", None).build_predicates()["rejected"])
    assert [row.path for row in rejected.collect()] == ["/sitemap/shell.php", "/.env"]


def test_assets_are_known_by_their_suffix_or_directory_in_any_letter_case(spark):
    assets = ["/a/Logo.PNG", "/app.min.js", "/f.woff2", "/static/data", "/x/Thumbnails", "/_next/image"]
    pages = ["/", "/css", "/a.js/page", "/report.json", "/statics/a", "/my-assets/a", None]
    requests = spark.createDataFrame([(path,) for path in assets + pages], "path string")
    matched = requests.where(HttpColumns(None, "path", None).build_predicates()["assets"])
    assert [row.path for row in matched.collect()] == assets
