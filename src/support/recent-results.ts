/** Bounds the memory that the remembered texts take. */
const MAX_CHARACTERS = 4_000_000
const MAX_RESULTS = 200

/** Remembers the latest results of a slow function of a text, because an app sends the same prompts again and again. */
export class RecentResults<T> {
  #results = new Map<string, T>()
  #characters = 0

  get(text: string, compute: () => T): T {
    const known = this.#results.get(text)
    if (known !== undefined) return known
    if (this.#results.size >= MAX_RESULTS || this.#characters > MAX_CHARACTERS)
      [this.#results, this.#characters] = [new Map(), 0]
    const result = compute()
    this.#results.set(text, result)
    this.#characters += text.length
    return result
  }
}
