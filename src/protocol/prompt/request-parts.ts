import { asAmount, asList, asObject, asText, type JsonObject } from '../../support/json.ts'
import type { CallSettings, CallSpec, Message, Prompt } from '../dialect.ts'
import type { WireCall } from '../wire-call.ts'

export const turns = ({ input }: CallSpec): readonly Message[] =>
  typeof input === 'string' ? [{ role: 'user', content: input }] : input

export const turnsWithSystem = (ask: CallSpec): readonly Message[] =>
  ask.system ? [{ role: 'system', content: ask.system }, ...turns(ask)] : turns(ask)

/** Azure names the model in the path. */
export const modelInBody = ({ path, body }: WireCall): string | null =>
  asText(body.model) ?? /\/deployments\/([^/]+)/.exec(path)?.[1] ?? null

export const streamsWhenAsked = ({ body }: WireCall): boolean => body.stream === true

export const hasInput = ([, input]: Prompt): boolean => asText(input) !== null || asList(input).length > 0

const asNumber = (value: unknown) => (typeof value === 'number' && Number.isFinite(value) ? value : null)

/** `sampling` is the object that holds the temperature and the seed. */
export const readSettings = (sampling: JsonObject, maxTokens: unknown, contextLength?: unknown): CallSettings => ({
  temperature: asNumber(sampling.temperature),
  seed: asNumber(sampling.seed ?? sampling.random_seed),
  maxTokens: asAmount(maxTokens),
  askedContextLength: asAmount(contextLength),
})

export const isSystemTurn = (turn: unknown): boolean => /^(system|developer)$/.test(String(asObject(turn).role))

/** Some servers need no model name. A request without one is a model call only if all its messages have roles. */
export function isChatCall(call: WireCall): boolean {
  const messages = asList(call.body.messages)
  return messages.length > 0 && (modelInBody(call) !== null || messages.every((turn) => asObject(turn).role))
}
