// Gateways mix the field names of the APIs that they translate, so every dialect reads content under all known names.

import { asList, asObject, asText, isObject, type JsonObject } from '../support/json.ts'
import type { FrameContent } from './answer.ts'

const isThought = ({ type, thought }: JsonObject) => thought === true || /thinking|reasoning/.test(asText(type) ?? '')

function joinParts(value: unknown): string {
  if (typeof value === 'string') return value
  if (Array.isArray(value)) return value.map(joinParts).join('')
  if (!isObject(value)) return ''
  return joinParts(value.text ?? value.thinking ?? value.refusal ?? value.summary ?? value.content)
}

/** Reads a tool call's name and arguments as output text. The arguments may be a string or an object. */
function readToolCall(call: JsonObject): FrameContent {
  const given = call.arguments ?? call.args ?? call.input
  const name = asText(call.name) ?? ''
  return isObject(given)
    ? { text: name + JSON.stringify(given), unsized: true }
    : { text: name + (asText(given) ?? '') }
}

function listToolCalls(message: JsonObject, parts: JsonObject[]): JsonObject[] {
  const listed = asList(message.tool_calls).map(asObject)
  const asParts = parts.map((part) => (/(tool_use|_call)$/.test(asText(part.type) ?? '') ? part : part.functionCall))
  return [...listed.map((call) => call.function ?? call.custom), message.function_call, ...asParts].filter(isObject)
}

/** A message, or a delta of one, whose `content` is a string or a list of parts. */
export function readContent(message: JsonObject): FrameContent {
  const parts = asList(message.content).map(asObject)
  const calls = listToolCalls(message, parts).map(readToolCall)
  const said = asText(message.content) ?? joinParts(parts.filter((part) => !isThought(part)))
  const named = message.reasoning || message.reasoning_content || message.reasoning_text || message.thinking
  const content: FrameContent = {
    text: (said || joinParts(message.refusal)) + calls.map(({ text }) => text).join(''),
    reasoning: joinParts(named) || joinParts(message.reasoning_details) || joinParts(parts.filter(isThought)),
  }
  if (calls.some(({ unsized }) => unsized)) content.unsized = true
  return content
}

export const isSummary = ({ reasoning_details: details }: JsonObject): boolean =>
  asList(details).some((detail) => /summary/.test(asText(asObject(detail).type) ?? ''))
