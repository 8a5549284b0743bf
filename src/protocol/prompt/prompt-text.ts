import { asList, asObject } from '../../support/json.ts'
import type { Prompt } from '../dialect.ts'
import { isSystemTurn } from './request-parts.ts'

/** With a dialect's own, the fields that describe a request or an answer. Every other string is someone's text. */
export const DESCRIPTIVE = ['type', 'object', 'role', 'model', 'status', 'id', 'call_id']

/** The texts in a part of a request, without the strings that only give it its shape. */
export function listTexts(value: unknown): string[] {
  if (typeof value === 'string') return [value]
  if (Array.isArray(value)) return value.flatMap(listTexts)
  return Object.entries(asObject(value)).flatMap(([key, inner]) => (DESCRIPTIVE.includes(key) ? [] : listTexts(inner)))
}

export const splitWords = (value: unknown): string[] =>
  listTexts(value)
    .join(' ')
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu) ?? []

/** The system prompt, whether it is a field or a turn, and the rest of the input. */
export function splitPrompt([system, input]: Prompt): { system: string; input: string } {
  const parts = Array.isArray(input) ? input : [input]
  const isSystem = (part: unknown) => isSystemTurn(asObject(part))
  return {
    system: listTexts([system, parts.filter(isSystem)]).join('\n'),
    input: listTexts(parts.filter((part) => !isSystem(part))).join('\n'),
  }
}

export type PromptParts = [system: string, tools: string, messages: string]

/** In the order in which a model reads them. A system turn that follows another turn counts among the messages. */
export function layOutPrompt([system, input, tools]: Prompt): PromptParts {
  const turns = Array.isArray(input) ? input : [input]
  const firstOther = turns.findIndex((turn) => !isSystemTurn(asObject(turn)))
  const opening = firstOther < 0 ? turns.length : firstOther
  return [
    listTexts([system, turns.slice(0, opening)]).join('\n'),
    asList(tools).length > 0 ? JSON.stringify(tools) : '',
    listTexts(turns.slice(opening)).join('\n'),
  ]
}
