import pytest

from tsum_spark.errors import InputError
from tsum_spark.masking import has_secret, is_secret_name, mask_secrets

SECRET_NAMES = """token access_token accessToken X-Amz-Security-Token csrfmiddlewaretoken api_key apikey X-Api-Key key
    AWSAccessKeyId client_secret password user[password] password_confirmation pass2 pwd session session_id PHPSESSID
    JSESSIONID ASP.NET_SessionId _wpnonce sig X-Amz-Signature Authorization request.headers.cookie query.key"""
ORDINARY_NAMES = """keyword keywords campaign_key monkey token_type session_duration sessions is_new_session has_token
    author passenger filter_pass design signal cookie_id status_code sid user_id ip url"""


@pytest.mark.parametrize("name", SECRET_NAMES.split())
def test_secret_names_are_recognized(name):
    assert is_secret_name(name)


@pytest.mark.parametrize("name", ORDINARY_NAMES.split())
def test_dimensions_and_measures_are_no_secrets(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    "template",
    [
        "GET /feed?page=2&token={}&lang=en HTTP/1.1",
        "/cart;jsessionid={}",
        "/login?next=/feed?api_key={}&a=1",
        "/login?next=%2Ffeed%3Fa%3D1%26key%3D{}&a=1",
        "/login?next=%252Ffeed%253Fkey%253D{}",
        "/signup?user%5Bpassword%5D={}",
        "theme=dark; sessionid={}; lang=en",
        '{{"user": "a", "password": "{}", "n": 1}}',
        '{{"token": {}, "n": 1}}',
        "url = /a?token={}, status = 200",
        "`url` = '/a?token={}' AND TRUE",
        "`api_key` = '{}' AND `os` = 'x'",
        "https://user:{}@example.com/a",
        "Authorization: Bearer {}",
        "/callback?code={}&state=1",
    ],
)
def test_only_the_secret_is_masked(template):
    text, expected = template.format("s3cr3t.Va1ue-0123456789=="), template.format("REDACTED")
    assert has_secret(text)
    assert mask_secrets(text) == mask_secrets(expected) == expected


@pytest.mark.parametrize(
    "text", ["/ad?keyword=shoes&sid=1041&code=404", "/a?token=&b=1", "https://example.com:8080/a@b", "a=b\n", "=", ""]
)
def test_text_without_a_secret_is_unchanged(text):
    assert not has_secret(text)
    assert mask_secrets(text) == text


def test_an_error_that_quotes_a_line_masks_its_secret():
    assert str(InputError("Line 7 is 'GET /?token=abc123 HTTP/1.1'.")) == "Line 7 is 'GET /?token=REDACTED HTTP/1.1'."
