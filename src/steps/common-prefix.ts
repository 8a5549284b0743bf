import { findClockText } from '../protocol/prompt/clock-text.ts'

/** What a date, a number or an id is made of. */
const WORD_CHARACTER = /[\w:./+-]/

/** The opening that some texts share, as a prompt cache could reuse it. */
export class CommonPrefix {
  #text: string | undefined
  #texts = 0

  /** Two dates or ids agree in part by chance, so the whole word goes. */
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

  /** `null` until there are two to compare. */
  get text(): string | null {
    return this.#texts > 1 ? (this.#text ?? '') : null
  }
}
