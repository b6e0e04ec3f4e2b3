// Drafts for forms, in any framework or none.
import type { Collection } from '../api/collection.js';
import { FormDraft } from '../forms/draft.js';
import type { Draft, DraftOptions } from '../types/forms.js';

export type * from '../types/forms.js';

/** Opens an item for a form. Others' changes show in each field that the user has not changed. */
export function createDraft<T extends object, View extends string, Checked>(
  collection: Collection<T, View, Checked>,
  id: string,
  options?: DraftOptions<NoInfer<T>>,
): Draft<T> {
  return new FormDraft(
    collection as unknown as Collection,
    id,
    options as DraftOptions,
  ) as unknown as Draft<T>;
}
