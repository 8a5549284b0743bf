import { findClockText } from '../protocol/prompt/clock-text.ts'

/** The characters of a date, a number or an id. */
const WORD_CHARACTER = /[\w:./+-]/

/** The longest prefix that all the added texts have in common, which a prompt cache could reuse. */
export class CommonPrefix {
  #text: string | undefined
  #texts = 0

  /** Cuts at the start of the word, because two dates or ids can begin alike by chance. */
  #cutAt(text: string, index: number): void {
    let end = index
    while (end > 0 && WORD_CHARACTER.test(text[end - 1] ?? '')) end--
    this.#text = text.slice(0, end)
  }

  add(text: string, now: Date): void {
    const known = this.#text ?? text
    this.#text = known
    this.#texts++
    if (!text.startsWith(known)) {
      let same = 0
      while (known[same] === text[same]) same++
      this.#cutAt(known, same)
    }
    const clock = this.#texts === 1 ? findClockText(text, now) : undefined
    if (clock !== undefined) this.#cutAt(text, clock)
  }

  /** `null` until two texts have been added. */
  get text(): string | null {
    return this.#texts > 1 ? (this.#text ?? '') : null
  }
}
