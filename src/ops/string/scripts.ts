// The script of a code point, from the platform's Unicode tables.

/** ICU's `UScriptCode` for each script that TensorFlow 2.19 knows. */
const SCRIPT_CODES = `
  Common=0 Inherited=1 Arabic=2 Armenian=3 Bengali=4 Bopomofo=5 Cherokee=6 Coptic=7 Cyrillic=8 Deseret=9
  Devanagari=10 Ethiopic=11 Georgian=12 Gothic=13 Greek=14 Gujarati=15 Gurmukhi=16 Han=17 Hangul=18 Hebrew=19
  Hiragana=20 Kannada=21 Katakana=22 Khmer=23 Lao=24 Latin=25 Malayalam=26 Mongolian=27 Myanmar=28 Ogham=29
  Old_Italic=30 Oriya=31 Runic=32 Sinhala=33 Syriac=34 Tamil=35 Telugu=36 Thaana=37 Thai=38 Tibetan=39
  Canadian_Aboriginal=40 Yi=41 Tagalog=42 Hanunoo=43 Buhid=44 Tagbanwa=45 Braille=46 Cypriot=47 Limbu=48
  Linear_B=49 Osmanya=50 Shavian=51 Tai_Le=52 Ugaritic=53 Buginese=55 Glagolitic=56 Kharoshthi=57 Syloti_Nagri=58
  New_Tai_Lue=59 Tifinagh=60 Old_Persian=61 Balinese=62 Batak=63 Brahmi=65 Cham=66 Egyptian_Hieroglyphs=71
  Pahawh_Hmong=75 Old_Hungarian=76 Javanese=78 Kayah_Li=79 Lepcha=82 Linear_A=83 Mandaic=84 Meroitic_Hieroglyphs=86
  Nko=87 Old_Turkic=88 Old_Permic=89 Phags_Pa=90 Phoenician=91 Miao=92 Vai=99 Cuneiform=101 Carian=104 Tai_Tham=106
  Lycian=107 Lydian=108 Ol_Chiki=109 Rejang=110 Saurashtra=111 SignWriting=112 Sundanese=113 Meetei_Mayek=115
  Imperial_Aramaic=116 Avestan=117 Chakma=118 Kaithi=120 Manichaean=121 Inscriptional_Pahlavi=122
  Psalter_Pahlavi=123 Inscriptional_Parthian=125 Samaritan=126 Tai_Viet=127 Bamum=130 Lisu=131
  Old_South_Arabian=133 Bassa_Vah=134 Duployan=135 Elbasan=136 Grantha=137 Mende_Kikakui=140 Meroitic_Cursive=141
  Old_North_Arabian=142 Nabataean=143 Palmyrene=144 Khudawadi=145 Warang_Citi=146 Mro=149 Nushu=150 Sharada=151
  Sora_Sompeng=152 Takri=153 Tangut=154 Anatolian_Hieroglyphs=156 Khojki=157 Tirhuta=158 Caucasian_Albanian=159
  Mahajani=160 Ahom=161 Hatran=162 Modi=163 Multani=164 Pau_Cin_Hau=165 Siddham=166 Adlam=167 Bhaiksuki=168
  Marchen=169 Newa=170 Osage=171 Masaram_Gondi=175 Soyombo=176 Zanabazar_Square=177 Dogra=178 Gunjala_Gondi=179
  Makasar=180 Medefaidrin=181 Hanifi_Rohingya=182 Sogdian=183 Old_Sogdian=184 Elymaic=185
  Nyiakeng_Puachue_Hmong=186 Nandinagari=187 Wancho=188 Chorasmian=189 Dives_Akuru=190 Khitan_Small_Script=191
  Yezidi=192 Cypro_Minoan=193 Old_Uyghur=194 Tangsa=195 Toto=196 Vithkuqi=197 Kawi=198 Nag_Mundari=199 Garay=201
  Gurung_Khema=202 Kirat_Rai=203 Ol_Onal=204 Sunuwar=205 Todhri=206 Tulu_Tigalari=207 Beria_Erfe=208 Sidetic=209
  Tai_Yo=210 Tolong_Siki=211
`;
const UNKNOWN_SCRIPT = 103;

let scripts: { readonly code: number; readonly members: RegExp }[] | undefined;
const found = new Map<number, number>();

export function scriptOf(codePoint: number): number {
  const known = found.get(codePoint);
  if (known !== undefined) return known;
  scripts ??= Array.from(SCRIPT_CODES.matchAll(/(\w+)=(\d+)/g), ([, name, code]) => ({
    code: Number(code),
    members: new RegExp(`\\p{Script=${name}}`, "u"),
  }));
  const character = String.fromCodePoint(codePoint);
  const code = scripts.find(({ members }) => members.test(character))?.code ?? UNKNOWN_SCRIPT;
  found.set(codePoint, code);
  return code;
}
