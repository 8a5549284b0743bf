import { isRegExp } from 'node:util/types'
import * as v from 'valibot'
import { TOKEN_FEATURES } from '../protocol/prompt/token-estimate.ts'
import type { ServerIdentity } from '../providers/provider.ts'
import type { FitConditions, FittedProfile, Scaling } from '../result/server-pace.ts'
import { asPath } from '../store/files/json-values.ts'
import { isFitted, parseFitted, readProfile } from '../store/profile.ts'
import { fail } from '../support/errors.ts'
import { isJson, isObject, parseJson } from '../support/json.ts'
import { type Fraction, fraction, type Time, time } from '../support/quantities.ts'
import { plain } from '../support/text.ts'
import {
  amount,
  flag,
  matching,
  numberWhere,
  optionalEntries,
  positive,
  strict,
  text,
  validate,
  wholeNumber,
} from '../support/validate.ts'
import { type CheckedFault, type Fault, fault } from './fault-options.ts'

/** The speed of a simulated server. */
export interface Profile extends Scaling {
  /** Output tokens per second for one call. */
  tokPerSec: number
  /** Time to first token, once the model is loaded and a slot is free. */
  ttftMs: Time
  /** Time added to a call when its model is not loaded yet. @default 0 */
  loadMs?: Time
  /** How much each call's speed and time to first token vary, as a relative standard deviation. @default 0 */
  jitter?: Fraction
  /** The seed of the random numbers behind `jitter`. @default 1 */
  seed?: number
  /** How many calls the server handles in parallel. Further calls wait in a queue. @default 1 */
  slots?: number
}

export const DEFAULT_PROFILE = { tokPerSec: 50, ttftMs: 200 }

/** A scripted answer. Give one of `text`, `json` and `toolCalls`, or give `text` together with `toolCalls`. */
export interface Reply {
  /** The calls that get this reply. Every condition that is given must match. @default every call */
  when?: {
    /** The model that the request names. */
    model?: string
    /** Text or a pattern that the request's last message contains. */
    includes?: string | RegExp
    /** Text or a pattern that the request's system prompt contains. */
    system?: string | RegExp
    /** The name of a tool that the request offers. */
    tool?: string
  }
  /** The text of the answer. */
  text?: string
  /** A value that is sent as the answer in JSON. */
  json?: unknown
  /** The tools that the answer calls. `arguments` defaults to a value that fits the tool's schema. */
  toolCalls?: readonly { name: string /** @default what fits the tool's schema */; arguments?: object | string }[]
}

/** What a fake daemon serves. Give exactly one of `finals`, `recording` and `profile`, or give only `replies`. */
export interface FakeOptions {
  /** Ollama's final objects (`done: true`), or the path of a file of them. They are served in order, repeating. */
  finals?: string | object
  /** The path of a recording. Its calls are served in order, repeating, with their recorded chunk times. */
  recording?: string | URL
  /** The speed of the simulated server: a hand-written profile, the result of `fitProfile()`, or the path of either. */
  profile?: Profile | FittedProfile | string | URL
  /** Scripted answers. A call gets the first reply that matches it, at the profile's speed. */
  replies?: readonly Reply[]
  /** The only model that the daemon has. @default the models in `finals` or `recording`; with a profile, any model */
  model?: string
  /** 1 is real time and `Infinity` is instant. At any speed but 1, client-timed metrics are `null`. @default 1 */
  speed?: number
  /** Failures and delays to inject, such as rate limits and dropped connections. @default none */
  faults?: readonly Fault[]
  /** What the daemon reports about its version and models. @default the recording's values, otherwise unknown */
  conditions?: Partial<Omit<ServerIdentity, 'server' | 'memoryBytes' | 'slots'>>
}

const profileSchema = strict({
  tokPerSec: positive,
  ttftMs: time,
  ...optionalEntries({
    loadMs: time,
    jitter: fraction,
    seed: wholeNumber(0),
    ...v.entriesFromList(['slots', 'cachedPrompts'], wholeNumber(1)),
    ...v.entriesFromList(['promptTokPerSec', 'cachedTokPerSec', 'promptHalvedAt', 'outputHalvedAt'], positive),
    prefixCache: flag,
    sharing: amount,
    smallBatches: v.array(
      strict({ under: wholeNumber(1), tokPerSec: positive, halvedAt: v.optional(positive) }),
      'must be a list',
    ),
    tokens: strict(v.entriesFromList(TOKEN_FEATURES, amount)),
  }),
})

const toolCall = strict({
  name: text,
  arguments: v.optional(
    matching<object | string>(
      'an object, or its JSON',
      (value) => isObject(typeof value === 'string' ? parseJson(value) : value) && isJson(value),
    ),
  ),
})

const textOrPattern = matching<string | RegExp>('a string or a RegExp', (value) => isRegExp(value) || v.is(text, value))

const reply = v.pipe(
  strict(
    optionalEntries({
      when: v.partial(strict({ model: text, includes: textOrPattern, system: textOrPattern, tool: text })),
      text: v.string('must be a string'),
      json: matching<unknown>('a value that JSON can hold', isJson),
      toolCalls: v.pipe(v.array(toolCall, 'must be a list'), v.minLength(1, 'must not be empty.')),
    }),
  ),
  v.check(
    ({ text, json, toolCalls }) => (json === undefined) !== (text === undefined && !toolCalls),
    'needs one of "text", "json" and "toolCalls".',
  ),
)

const fakeEntries = optionalEntries({
  finals: v.unknown(),
  recording: v.unknown(),
  profile: v.unknown(),
  replies: v.array(reply, 'must be a list'),
  model: text,
  speed: numberWhere('a number above 0, or Infinity', (speed) => speed > 0),
  faults: v.array(fault, 'must be a list'),
  conditions: strict(
    optionalEntries({
      digest: v.nullable(text),
      quantization: v.nullable(text),
      serverVersion: v.nullable(text),
      contextLength: v.nullable(wholeNumber(1)),
      gpuShare: v.nullable(numberWhere('a number from 0 to 1', (n) => n >= 0 && n <= 1)),
    }),
  ),
})

export interface CheckedProfile extends Profile {
  ttftMs: number
  loadMs?: number
  jitter?: number
  fit?: FitConditions
  /** If set, filler text is short, and every answer takes this long to generate. */
  briefMs?: number
}

/** The default of an app's `fake` option: quick, yet slow enough to show whether the app streams. */
export const BRIEF_PROFILE: CheckedProfile = {
  tokPerSec: 400,
  ttftMs: 5,
  briefMs: 40,
  slots: 10_000,
  prefixCache: true,
}

function checkProfile(given: unknown, caller: string): CheckedProfile {
  const path = asPath(given)
  const profile = path === undefined ? given : readProfile(path)
  if (isFitted(profile)) return parseFitted(profile, `${caller}: "profile"`)
  return validate(v.object({ profile: profileSchema }), { profile }, path === undefined ? caller : plain(path)).profile
}

export interface CheckedFake extends Omit<FakeOptions, 'finals' | 'recording' | 'profile' | 'faults'> {
  finals?: unknown
  recording?: unknown
  profile?: CheckedProfile
  faults?: readonly CheckedFault[]
}

/** Validates the fake daemon's options. `more` holds the schemas of any options that the caller adds. */
export function checkFake<More>(
  options: More,
  more: v.ObjectEntries,
  caller: string,
  defaultProfile?: CheckedProfile,
): CheckedFake & Omit<More, keyof FakeOptions> {
  const checked = validate(strict({ ...fakeEntries, ...more }), options, caller) as CheckedFake &
    Omit<More, keyof FakeOptions>
  const { finals, recording, replies } = checked
  if (replies && (finals ?? recording) !== undefined)
    fail(`${caller}: "replies" are given at a profile's pace, so they cannot go with "finals" or "recording".`)
  if (defaultProfile && (finals ?? recording ?? checked.profile) === undefined)
    return { ...checked, profile: defaultProfile }
  const profile = checked.profile ?? (replies && DEFAULT_PROFILE)
  if ([finals, recording, profile].filter((source) => source !== undefined).length !== 1) {
    fail(
      `${caller}: give exactly one of "finals", "recording" and "profile", as in { profile: { tokPerSec: 50, ttftMs: 200 } }.`,
    )
  }
  return { ...checked, profile: profile === undefined ? undefined : checkProfile(profile, caller) }
}
