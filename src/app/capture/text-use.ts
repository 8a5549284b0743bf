// Finds signs that an app acts on the text of an answer, which a recording without `keepText` replaces.

import { readAnswerConstraints } from '../../protocol/fake-answers/answer-constraints.ts'
import type { RequestedCall } from '../../steps/requested-call.ts'
import { quote } from '../../support/text.ts'

/** A shorter answer can appear in a later prompt by chance. */
const MIN_QUOTED_LENGTH = 12

const LOOKS_LIKE_JSON = /^(```(json)?\s*)?(\{\s*"|\[\s*["{])/

/** Describes the first sign in the calls of one run, if there is any. */
export function findTextUse(calls: readonly RequestedCall[]): string | undefined {
  for (const [i, { step, request, answer: whole, parts }] of calls.entries()) {
    const answer = whole?.trim()
    if (!answer) continue
    const { schema, tools } = readAnswerConstraints(request.body)
    const quotes = (prompt: string[]) => prompt.some((part) => part.includes(answer))
    // A tool call is decoded as its arguments, with or without the tool's name.
    if (tools.size > 0 && /\{\s*["}]/.test(answer)) return `${quote(step)} called a tool`
    if (schema || LOOKS_LIKE_JSON.test(answer)) return `${quote(step)} answered in JSON`
    if (answer.length >= MIN_QUOTED_LENGTH && !quotes(parts) && calls.slice(i + 1).some((call) => quotes(call.parts)))
      return `A later prompt holds the answer of ${quote(step)}`
  }
  return undefined
}
