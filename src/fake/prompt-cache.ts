function countShared(a: string, b: string): number {
  let shared = 0
  while (shared < a.length && a[shared] === b[shared]) shared++
  return shared
}

/** The texts that a server's cache holds. The one that was used longest ago makes room. */
export class PromptCache {
  #texts: string[] = []
  #size: number

  constructor(size: number) {
    this.#size = size
  }

  /** How many of the prompt's first characters are held; `null` while nothing is. It is then held, with its answer. */
  use(prompt: string, answer: string): number | null {
    const lengths = this.#texts.map((text) => countShared(prompt, text))
    const shared = Math.max(0, ...lengths)
    const best = lengths.lastIndexOf(shared)
    // A prompt that goes on from most of another takes its place.
    if (best >= 0 && 2 * shared >= (this.#texts[best]?.length ?? 0)) this.#texts.splice(best, 1)
    this.#texts = [...this.#texts, `${prompt}\n${answer}`].slice(-this.#size)
    return best < 0 ? null : shared
  }
}
