import pytest

from oni_shared.errors import ConfigError
from oni_shared.locales import codec_for


@pytest.mark.parametrize(
    ("locale", "stored", "text"),
    [
        ("en_US.819", b"\xf1\x80", "ñ\x80"),
        ("en_us.8859-1", b"\xf1", "ñ"),
        ("en_US.57372", b"\xc3\xb1", "ñ"),
        ("EN_US.UTF8", b"\xc3\xb1", "ñ"),
        ("de_DE.8859-15@euro", b"\xa4", "€"),
        ("en_US.CP1252", b"\x80", "€"),
        ("en_US.1252", b"\x80", "€"),
        ("pl_PL.912", b"\xb3", "ł"),
        ("ja_JP.sjis-s", b"\x93\xfa", "日"),
        ("zh_CN.GB18030-2000", b"\xc8\xd5", "日"),
    ],
)
def test_a_locale_gives_the_codec_of_its_code_set(locale, stored, text):
    assert stored.decode(codec_for(locale)) == text


@pytest.mark.parametrize(
    ("names", "stored", "text"),
    [
        ("364 ASCII", b"a", "a"),
        ("57391 8859-15 Latin-9", b"\xa4", "€"),
        ("57382 KOI-8", b"\xd6", "ж"),
        ("866 CP866", b"\xa6", "ж"),
        ("852 CP852", b"\x88", "ł"),
        ("57373 thai620", b"\xa1", "ก"),
        ("932 sjis-s", b"\x87\x40", "①"),
        ("57350 sjis", b"\x93\xfa", "日"),
        ("57351 ujis", b"\xc6\xfc", "日"),
        ("57356 949 ksc KS5601 cp949 cp_949", b"\xc7\xd1\x8c\x63", "한똠"),
        ("57357 gb GB2312-80 cp936", b"\xc8\xd5\xe9\x46", "日镕"),
        ("57352 big5", b"\xa4\xe9", "日"),
        ("1375 big5-HKSCS big5HKSCS", b"\x9d\xef", "嘅"),
    ],
)
def test_a_code_sets_number_and_names_read_alike(names, stored, text):
    assert {stored.decode(codec_for(f"xx_XX.{name}")) for name in names.split()} == {text}


@pytest.mark.parametrize("locale", ["en_US.99999", "en_US", ""])
def test_an_unknown_code_set_is_not_guessed(locale):
    with pytest.raises(ConfigError, match=r"source\.encoding"):
        codec_for(locale)
