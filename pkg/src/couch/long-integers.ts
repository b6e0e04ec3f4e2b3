// Carries the integers that JavaScript would round through a publisher, as strings that no document can hold by chance.

/** Turns the text of a reply into what is parsed, and that of a request into what is sent. */
export class LongIntegers {
  readonly #prefix = `integer-${crypto.getRandomValues(new Uint32Array(3)).join('')}:`;

  hide(json: string): string {
    if (!/[:,[]\s*-?\d{16,}\s*[,\]}]/.test(json)) return json;
    let isInString = false;
    return json.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
      if (token === '"') isInString = !isInString;
      const isRounded = !isInString && /^-?\d{16,}$/.test(token) && String(Number(token)) !== token;
      return isRounded ? `"${this.#prefix}${token}"` : token;
    });
  }

  reveal(json: string): string {
    return json.replace(new RegExp(`"${this.#prefix}(-?\\d+)"`, 'g'), '$1');
  }

  /** Calls `transform` with a copy of `value` in which they are bigints, and hides those of its result. */
  async through<T>(value: T, transform: (value: T) => unknown): Promise<unknown> {
    const json = JSON.stringify(value);
    if (!json.includes(this.#prefix)) return transform(JSON.parse(json) as T);
    const toBigInt = (_: string, member: unknown) =>
      typeof member === 'string' && member.startsWith(this.#prefix)
        ? BigInt(member.slice(this.#prefix.length))
        : member;
    const toHidden = (_: string, member: unknown) =>
      typeof member === 'bigint' ? (JSON.parse(this.hide(`[${member}]`)) as unknown[])[0] : member;
    const result = await transform(JSON.parse(json, toBigInt) as T);
    return result && JSON.parse(JSON.stringify(result, toHidden));
  }
}
