# Four levels of choice: vowel or consonant, two of groups, and the phone. Each list has TIMIT's and
# ARPAbet's symbols, then IPA. A symbol that the two read differently follows ARPAbet (y, q).
# A label with stress digits, capitals, length marks or diacritics is found without them.
vowels:
  front:
    high_front: iy ih ix i ɪ ɨ ʏ
    mid_front: eh ae e ɛ æ ø œ
  central:
    plain_central: ah ax ax-h ʌ ə ɐ ɜ ɘ ɵ a
    rhotic: er axr ɝ ɚ
  back:
    low_back: aa ao ɑ ɒ ɔ o ɤ
    high_back: uh uw ux u ʊ ʉ ɯ
  diphthongs:
    fronting: ey ay oy eɪ aɪ ɔɪ
    backing: ow aw oʊ əʊ aʊ
consonants:
  sonorants:
    glides: y w j ɥ ʋ ɰ
    liquids: l el r dx ɹ ɻ ɾ ɽ ɫ ɭ ʎ ʀ
    nasals: m em n en nx ng eng ɱ ɳ ɲ ŋ ɴ
  fricatives:
    weak_fricatives: v f dh th hh hv ð θ β ɸ ç ʝ x ɣ χ ʁ ħ ʕ h ɦ ɬ
    sibilants: z s zh sh ʒ ʃ ʐ ʂ ʑ ɕ
    affricates: jh ch dʒ tʃ dz ts dʑ tɕ
  stops:
    voiced_stops: b d g ɡ ɖ ɟ ɢ ɓ ɗ
    voiceless_stops: p t k q ʈ c ʔ
  silences:
    closures: vcl bcl dcl gcl cl pcl tcl kcl
    pauses: "sil h# pau epi sp spn"
