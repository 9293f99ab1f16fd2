// Turns any brand colour into accents that can be read in both themes.

/** WCAG asks for 4.5, and a hovered button is a little brighter. */
const CONTRAST = 4.8;
const [BLACK, WHITE] = ["#000000", "#ffffff"].map(channelsOf);
/** From base.css: `--page`, and `--hover`, on which an accent is hardest to read. */
const LIGHT = { page: WHITE, hardest: channelsOf("#e9eae6"), ink: BLACK, tint: 0.12 };
const DARK = { page: channelsOf("#15191b"), hardest: channelsOf("#272e32"), ink: WHITE, tint: 0.16 };

/** @param {string} hex */
function channelsOf(hex) {
  return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
}

/** @param {number[]} from @param {number[]} to @param {number} share */
function mix(from, to, share) {
  return from.map((channel, index) => Math.round(channel + (to[index] - channel) * share));
}

/** @param {number[]} color */
function luminance(color) {
  const linear = (/** @type {number} */ one) => (one <= 0.04045 ? one / 12.92 : ((one + 0.055) / 1.055) ** 2.4);
  const [red, green, blue] = color.map((channel) => linear(channel / 255));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

/** @param {number[]} one @param {number[]} other */
function contrast(one, other) {
  const ratio = (luminance(one) + 0.05) / (luminance(other) + 0.05);
  return Math.max(ratio, 1 / ratio);
}

/** The shade nearest to the colour that is readable, and a background for it. @param {number[]} color @param {typeof LIGHT} theme */
function shadesOf(color, { page, hardest, ink, tint }) {
  const soft = mix(page, color, tint);
  const shades = Array.from({ length: 50 }, (_, step) => mix(color, ink, step / 50));
  const accent = shades.find((shade) => [hardest, soft].every((ground) => contrast(shade, ground) >= CONTRAST)) ?? ink;
  return { accent: `rgb(${accent})`, soft: `rgb(${soft})` };
}

/** @param {string} hex Such as `#0a7d6c`. */
export function accentsOf(hex) {
  const [light, dark] = [LIGHT, DARK].map((theme) => shadesOf(channelsOf(hex), theme));
  return {
    "--accent": `light-dark(${light.accent}, ${dark.accent})`,
    "--accent-soft": `light-dark(${light.soft}, ${dark.soft})`,
    "--on-accent": "light-dark(#ffffff, #101315)",
  };
}
