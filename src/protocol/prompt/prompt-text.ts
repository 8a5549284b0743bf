import { asList, asObject } from '../../support/json.ts'
import type { Prompt } from '../dialect.ts'
import { isSystemTurn } from './request-parts.ts'

/** Fields that hold metadata in every dialect. Any other string may be the user's or the model's text. */
export const DESCRIPTIVE = ['type', 'object', 'role', 'model', 'status', 'id', 'call_id']

/** The texts in a part of a request, without metadata such as roles and types. */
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

/** The system prompt is the system field and the system messages that come before any other message. */
export function separateSystemPrompt([system, input]: Prompt): { system: unknown[]; messages: unknown[] } {
  const all = [input].flat()
  const firstOther = all.findIndex((message) => !isSystemTurn(message))
  const end = firstOther < 0 ? all.length : firstOther
  return { system: [system, all.slice(0, end)], messages: all.slice(end) }
}

const joinTexts = (value: unknown) => listTexts(value).join('\n')

/** The texts that identify a step. System messages later in the conversation are appended to its system prompt. */
export function splitPrompt(prompt: Prompt): { system: string; input: string } {
  const { system, messages } = separateSystemPrompt(prompt)
  const others = messages.filter((message) => !isSystemTurn(message))
  return { system: joinTexts([system, messages.filter(isSystemTurn)]), input: joinTexts(others) }
}

export type PromptParts = [system: string, tools: string, messages: string]

export function layOutPrompt(prompt: Prompt): PromptParts {
  const { system, messages } = separateSystemPrompt(prompt)
  return [joinTexts(system), asList(prompt[2]).length > 0 ? JSON.stringify(prompt[2]) : '', joinTexts(messages)]
}
