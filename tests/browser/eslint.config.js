import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/", "**/node_modules/"] },
  js.configs.recommended,
  { rules: { "eqeqeq": "error", "max-len": ["error", 100], "prefer-const": "error" } },
  {
    files: ["lib/**"],
    languageOptions: { sourceType: "script", globals: globals.browser },
    // Names come from the target, so nothing may turn a string into markup or code.
    rules: {
      "no-eval": "error",
      "no-restricted-properties": ["error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
    },
  },
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
