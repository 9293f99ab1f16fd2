// Pages and facts of made-up words, the same in every process.
// Frequencies follow Zipf's law, so most queries match most of them.

const VOCABULARY = 50_000;
const FACT_VOCABULARY = 5000;
const WORDS_PER_FACT = 12;
const WORDS_PER_PAGE = 400;
const WORDS_PER_SENTENCE = 16;
const WORDS_PER_QUERY = 6;
const SYLLABLES = [..."bcdghklmnprstv"].flatMap((first) => [..."aeiou"].map((second) => first + second));

/** Numbers from 0 to 1 that depend only on the seed. */
function chance(seed) {
  let state = Math.imul(seed + 1, 2654435761);
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

function word(rank) {
  const next = chance(-rank - 2);
  const length = 2 + Math.floor(next() * 3);
  return Array.from({ length }, () => SYLLABLES[Math.floor(next() * SYLLABLES.length)]).join("");
}

function draw(seed, length, vocabulary = VOCABULARY) {
  const next = chance(seed);
  return Array.from({ length }, () => word(Math.floor(vocabulary ** next())));
}

export function page(number) {
  const words = draw(number, WORDS_PER_PAGE);
  const ended = words.map((one, at) => ((at + 1) % WORDS_PER_SENTENCE ? one : `${one}.`));
  return `## Page ${number}\n\n${ended.join(" ")}\n\n`;
}

export const factWords = (number) => draw(number, WORDS_PER_FACT, FACT_VOCABULARY);

/** The first words of a page. */
export const queryFor = (number) => draw(number, WORDS_PER_QUERY).join(" ");
