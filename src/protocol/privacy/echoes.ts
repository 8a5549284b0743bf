import type { Prompt } from '../dialect.ts'
import { withoutEscapes } from '../escapes.ts'
import { listTexts } from '../prompt/prompt-text.ts'

/** Shorter runs of the prompt cannot be told from ordinary words. */
const ECHO_LENGTH = 16
/** No more of a message is ever shown. */
const LONGEST = 4000

const normalise = (text: string) => withoutEscapes(text).replace(/\s+/g, ' ')

const isLetter = (char = '') => /[a-z\d]/i.test(char)

/** Some servers quote the request in their errors. This takes out what `message` repeats of `prompt`, however escaped. */
export function withoutEchoes(given: string, [system, input, tools]: Prompt): string {
  const message = normalise(given.slice(0, LONGEST))
  const texts = listTexts([system, input, tools]).map(normalise)
  const shortTexts = listTexts([system, input])
    .map((text) => normalise(text).trim())
    .filter(({ length }) => length > 3 && length < ECHO_LENGTH)
  const isEcho = (from: number, to: number) =>
    to <= message.length && texts.some((text) => text.includes(message.slice(from, to)))
  const standsAt = (at: number) => (text: string) =>
    message.startsWith(text, at) && !isLetter(message[at - 1]) && !isLetter(message[at + text.length])
  let kept = ''
  for (let i = 0; i < message.length; ) {
    let end = i + ECHO_LENGTH
    if (isEcho(i, end)) while (isEcho(i, end + 1)) end++
    else end = i + (shortTexts.find(standsAt(i))?.length ?? 0)
    kept += end > i ? '[prompt]' : message[i]
    i = Math.max(end, i + 1)
  }
  return kept === message ? given.slice(0, LONGEST) : kept
}
