import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", ".venv*/", "**/node_modules/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "max-lines": ["error", 400],
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { ignores: ["web/"], languageOptions: { globals: globals.node } },
  // Browser tests hold functions that run inside the page.
  { files: ["web/**", "tests/browser/**"], languageOptions: { globals: globals.browser } },
  // Other sites load it with a plain script tag.
  { files: ["web/widget.js"], languageOptions: { sourceType: "script" } },
  {
    files: ["web/**"],
    ignores: ["web/markdown.js"],
    rules: {
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Only markdown.js may parse HTML, and only what the server rendered.",
        })),
      ],
    },
  },
];
