"""Finds the Python codec for an Informix locale's code set."""

import codecs

from oni_shared.errors import ConfigError

# A locale names its code set by a word or by IBM's number, and the catalog stores the number.
# These are the sets of IBM's JDBC driver, but for the code pages, which Python knows both ways.
_CODE_SETS = {
    "utf-8": ("57372",),
    "ascii": ("364",),
    "latin-1": ("819",),
    "iso8859-2": ("912",),
    "iso8859-3": ("57346",),
    "iso8859-4": ("57347",),
    "iso8859-5": ("915",),
    "iso8859-6": ("1089",),
    "iso8859-7": ("813",),
    "iso8859-8": ("916",),
    "iso8859-9": ("920",),
    "iso8859-13": ("57390",),
    "iso8859-15": ("57391", "latin-9"),
    "koi8-r": ("57382", "koi-8"),
    "cp874": ("57373", "thai620"),
    "cp932": ("sjis-s",),
    "shift_jis": ("57350",),
    "euc_jp": ("57351",),
    "cp949": ("57356", "ksc", "ks5601", "cp_949"),
    "gbk": ("57357", "gb", "gb2312-80"),
    "gb18030": ("5488", "gb18030-2000"),
    "big5": ("57352",),
    "big5hkscs": ("1375",),
}
_CODECS = {name: codec for codec, names in _CODE_SETS.items() for name in names}


def codec_for(locale: str) -> str:
    code_set = locale.partition(".")[2].partition("@")[0].lower()
    name = _CODECS.get(code_set, f"iso{code_set}" if code_set.startswith("8859") else code_set)
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ConfigError(
            f"The locale {locale!r} has a code set that oni does not know. "
            "Set source.encoding to its Python codec, such as cp1252."
        ) from None
