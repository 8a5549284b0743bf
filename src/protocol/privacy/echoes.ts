import type { Prompt } from '../dialect.ts'
import { listTexts } from '../prompt/prompt-text.ts'
import { withoutEscapes } from './escapes.ts'

/** A shorter quotation of the prompt cannot be told from ordinary words. */
const ECHO_LENGTH = 16
/** Error messages are never shown beyond this length. */
const MAX_MESSAGE_LENGTH = 4000

const normalise = (text: string) => withoutEscapes(text).replace(/\s+/g, ' ')

const isLetter = (char = '') => /[a-z\d]/i.test(char)

/** Replaces quotations of the prompt in a server's error message with `[prompt]`, however they are escaped. */
export function withoutEchoes(given: string, [system, input, tools]: Prompt): string {
  const message = normalise(given.slice(0, MAX_MESSAGE_LENGTH))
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
  return kept === message ? given.slice(0, MAX_MESSAGE_LENGTH) : kept
}
