// What the dialects share in building and reading requests.

import { asAmount, asList, asObject, asText, type JsonObject } from '../../support/json.ts'
import type { Ask, Message, Prompt, Settings } from '../dialect.ts'
import type { WireCall } from '../wire-call.ts'

export const turns = ({ input }: Ask): readonly Message[] =>
  typeof input === 'string' ? [{ role: 'user', content: input }] : input

export const turnsWithSystem = (ask: Ask): readonly Message[] =>
  ask.system ? [{ role: 'system', content: ask.system }, ...turns(ask)] : turns(ask)

/** Azure names the model in the path. */
export const modelInBody = ({ path, body }: WireCall): string | null =>
  asText(body.model) ?? /\/deployments\/([^/]+)/.exec(path)?.[1] ?? null

export const streamsWhenAsked = ({ body }: WireCall): boolean => body.stream === true

export const hasInput = ([, input]: Prompt): boolean => asText(input) !== null || asList(input).length > 0

const asNumber = (value: unknown) => (typeof value === 'number' && Number.isFinite(value) ? value : null)

/** `sampling` is the object that holds the temperature and the seed. */
export const readSettings = (sampling: JsonObject, maxTokens: unknown, contextLength?: unknown): Settings => ({
  temperature: asNumber(sampling.temperature),
  seed: asNumber(sampling.seed ?? sampling.random_seed),
  maxTokens: asAmount(maxTokens),
  askedContextLength: asAmount(contextLength),
})

export const isSystemTurn = ({ role }: JsonObject): boolean => role === 'system' || role === 'developer'

const hasTurns = ({ body }: WireCall): boolean => asList(body.messages).length > 0

/** Some servers need no model's name. Without one, only turns with roles tell a call from an app's own traffic. */
export const isChatCall = (call: WireCall): boolean =>
  hasTurns(call) && (modelInBody(call) !== null || asList(call.body.messages).every((turn) => asObject(turn).role))
