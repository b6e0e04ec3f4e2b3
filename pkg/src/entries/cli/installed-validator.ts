// Tells what a database's `_design/settee` is: the validator of this version, that of an earlier one, or something else.
import { createHash } from 'node:crypto';
import { type Fields, isObject, tryParse } from '../../common/json.js';
import { type ValidatorOptions, validator } from '../validator.js';

export type InstalledValidator =
  | { state: 'missing' }
  /** `rules` are the options that it was made with. */
  | { state: 'current' | 'outdated'; rules: ValidatorOptions }
  /** Somebody has edited it, or a later version of Settee made it. It has `rules` as far as they can be read. */
  | { state: 'unknown'; rules: ValidatorOptions };

const RULES = /(?<=^ {2}var rules = ).*(?=;$)/m;

/** The SHA-256 of the function of each earlier release, with `RULES` in place of its rules. */
const EARLIER_RELEASES = ['bdb1e847bf6898f52ccba414e963a99252bef485e836f3826f9af3f7d4f1726c'];

function textFor(rules: Fields): string | undefined {
  try {
    return validator(rules).validate_doc_update;
  } catch {
    return undefined;
  }
}

export function recognise(design: Fields | undefined): InstalledValidator {
  const text = design?.validate_doc_update;
  if (typeof text !== 'string') return { state: 'missing' };
  const rules = tryParse(RULES.exec(text)?.[0] ?? '');
  if (!isObject(rules) || !textFor(rules)) return { state: 'unknown', rules: {} };
  if (textFor(rules) === text) return { state: 'current', rules };
  const hash = createHash('sha256').update(text.replace(RULES, 'RULES')).digest('hex');
  return { state: EARLIER_RELEASES.includes(hash) ? 'outdated' : 'unknown', rules };
}
