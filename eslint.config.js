import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

export default defineConfig(
  { ignores: ['**/node_modules', 'target', 'pkg/dist', 'pkg/src/generated', 'www/dist'] },
  js.configs.recommended,
  { files: ['**/*.js'], languageOptions: { globals: globals.node } },
  // These hold functions that run in a page.
  { files: ['tests/**/*.js'], languageOptions: { globals: globals.browser } },
  { files: ['tests/**/*.spec.js'], languageOptions: { globals: globals.jest } },
  {
    files: ['tests/**/*.jsx'],
    languageOptions: { globals: globals.browser, parserOptions: { ecmaFeatures: { jsx: true } } },
  },
  {
    files: ['**/*.{ts,tsx}'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    // A method that is async without awaiting turns what it throws into a rejection, as callers expect.
    rules: { '@typescript-eslint/require-await': 'off' },
  },
);
