import type { Output } from './answer.ts'

/** Includes the surrounding whitespace, which is not part of the answer. */
export const THINK_TAG = /(\s*<\/?think(?:ing)?>\s*)/

/**
 * The index at which the reasoning ends. The tag may never close, or the chat template may have opened it in the
 * prompt.
 */
function findAnswerStart(text: string): number {
  if (!text.includes('think')) return 0
  const opening = /<think(ing)?>/.exec(text)
  const closing = /<\/think(ing)?>\s*/.exec(text)
  const isOpened = opening !== null && text.slice(0, opening.index).trim() === ''
  if (!closing) return isOpened ? Infinity : 0
  return isOpened || !opening || opening.index > closing.index ? closing.index + closing[0].length : 0
}

/** Flags the chunks between think tags as reasoning. A tag may be split across chunks. */
export function markInlineReasoning(outputs: readonly Output[]): void {
  const said = outputs.filter(({ reasoning }) => !reasoning)
  let left = findAnswerStart(said.map(({ text }) => text).join(''))
  for (const output of said) {
    left -= output.text.length
    if (left < 0) return
    output.reasoning = true
  }
}
