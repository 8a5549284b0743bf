import { listTexts } from './prompt-text.ts'

/** Shorter runs of the prompt cannot be told from ordinary words. */
const ECHO_LENGTH = 16

/** Some servers quote the request in their errors. This takes out what `message` repeats of `prompt`. */
export function withoutEchoes(message: string, prompt: unknown): string {
  const texts = listTexts(prompt)
  const isEcho = (from: number, to: number) =>
    to <= message.length && texts.some((text) => text.includes(message.slice(from, to)))
  let kept = ''
  for (let i = 0; i < message.length; ) {
    let end = i + ECHO_LENGTH
    if (isEcho(i, end)) while (isEcho(i, end + 1)) end++
    else end = i + (texts.find((text) => text.length > 3 && message.startsWith(text, i))?.length ?? 0)
    kept += end > i ? '[prompt]' : message[i]
    i = Math.max(end, i + 1)
  }
  return kept
}
