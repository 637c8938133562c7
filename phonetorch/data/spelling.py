"""One spelling for each label, however it was typed."""

import re
from functools import lru_cache

from phonetorch.data.text import canonical

# What follows Praat's backslash, and the symbol that Praat shows for it.
_LETTERS = """
    abɒ aeæ asɑ atɐ ayɒ ctɔ e-ɘ efɛ erɜ hsʊ i-ɨ icɪ idɿ irʅ kbɞ mtɯ o-ɵ o/ø oeœ Oeɶ rhɤ srɚ swə
    u-ʉ vtʌ ycʏ b^ɓ bcʙ bfβ ccɕ cfχ d.ɖ d^ɗ dhð f.ɽ ffɸ fhɾ g^ɠ G^ʛ gcɢ gfɣ gsɡ h-ħ h^ɦ hcʜ hjɧ
    htɥ j-ɟ j^ʄ jcʝ l-ɬ l.ɭ lcʟ lzɮ l~ɫ mjɱ mlɰ n.ɳ ncɴ ngŋ njɲ r.ɻ rcʀ riʁ rlɺ rtɹ s.ʂ shʃ t.ʈ
    tSʧ tfθ tsʦ vsʋ wtʍ ytʎ z.ʐ zcʑ zhʒ 9-ʢ 9eʕ ?-ʡ ?gʔ O.ʘ |-ǂ |1ǀ |2ǁ |f|
    '1ˈ '2ˌ :fː .fˑ apʼ hr˞ _u‿ ^9ˁ ^?ˀ ^Gᶭ ^Hʱ ^Mᵚ ^Nᵑ ^Yᶣ ^fᶠ ^gˠ ^hʰ ^jʲ ^lˡ ^mᵐ ^nⁿ ^sˢ ^wʷ
    ^xˣ ^yʸ ^|↑ _|↓ alα beβ gaγ deδ epε etη teθ ioι laλ fiφ ciχ omω upυ
    a"ä a'á a;ą a^â a`à aoå a~ã c'ć c,ç c<č d-đ d<ď e"ë e'é e;ę e<ě e^ê e`è g<ǧ i"ï i'í i^î i`ì
    l/ł n'ń n<ň n~ñ o"ö o'ó o:ő o^ô o`ò o~õ r<ř s'ś s<š ssß t<ť thþ u"ü u'ú u:ű u^û u`ù uoů y"ÿ
    y'ý z!ż z'ź z<ž
"""
_DIACRITICS = """
    '^0301 `^0300 -^0304 :^0308 ^^0302 v^030C N^0306 ~^0303 0^030A li0361 cn031A ~<0334 |v0329
    0v0325 Tv031E T^031D T(0318 T)0319 -v0320 +v031F :v0324 ~v0330 Nv032A Uv033A Dv033B nv032F
    3v0339 cv031C
"""
TRIGRAPHS = {
    **{f"\\{entry[:2]}": entry[2:] for entry in _LETTERS.split()},
    **{f"\\{entry[:2]}": chr(int(entry[2:], 16)) for entry in _DIACRITICS.split()},
}
TRIGRAPH = re.compile("|".join(map(re.escape, TRIGRAPHS)))
# What aligners and corpora call a pause, in lower case.
PAUSES = frozenset({"", "sil", "sp", "pau", "h#", "<eps>", "<sil>", "<p:>", "silence"})
SPACES = re.compile(r"[^\S\n]+")


@lru_cache(maxsize=4096)
def spelled(label: str) -> str:
    """The label in composed Unicode, with Praat's trigraphs as symbols and single plain spaces."""
    return canonical(SPACES.sub(" ", TRIGRAPH.sub(lambda match: TRIGRAPHS[match[0]], label)))
