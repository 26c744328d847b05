"""Detects URLs, and redacts them for messages and outputs."""

import re


def is_url(text: str) -> bool:
    """Returns whether `text` starts with an HTTP or HTTPS scheme."""
    return text.lower().startswith(("http://", "https://"))


def has_password(text: str) -> bool:
    """Returns whether `text` contains a URL of any scheme with a user name and a password."""
    return re.search(r"://[^/?#:@\s]*:(?!\d*[/?#])[^@\s]+@", text) is not None


def redact_url(url: str) -> str:
    """Returns `url` without its user name, password, query and fragment. A non-URL is returned unchanged."""
    if not is_url(url):
        return url
    scheme, remainder = url.split("://", 1)
    # The first alternative matches a password with an unescaped / ? or #; the lookahead excludes a port.
    remainder = re.sub(r"^[^/?#:\[]*:(?!\d*[/?#]).*@|^[^/?#]*@", "", remainder)
    return f"{scheme}://{re.split('[?#]', remainder)[0]}"
