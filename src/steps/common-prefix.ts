import { findClockText } from '../protocol/prompt/clock-text.ts'
import { countSharedCharacters, findWordStart } from '../protocol/prompt/shared-text.ts'

/**
 * The longest prefix that all the added texts have in common, which a prompt cache could reuse. It ends before any
 * mention of the current time, which a few quick runs could share by luck.
 */
export class CommonPrefix {
  #text: string | undefined
  #texts = 0

  #cutAt(text: string, index: number): void {
    this.#text = text.slice(0, findWordStart(text, index))
  }

  add(text: string, now: Date): void {
    const known = this.#text ?? text
    this.#text = known
    this.#texts++
    if (!text.startsWith(known)) this.#cutAt(known, countSharedCharacters(known, text))
    const clock = this.#texts === 1 ? findClockText(text, now) : undefined
    if (clock !== undefined) this.#cutAt(text, clock)
  }

  /** `null` until two texts have been added. */
  get text(): string | null {
    return this.#texts > 1 ? (this.#text ?? '') : null
  }
}
