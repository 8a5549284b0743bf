import { isRegExp } from 'node:util/types'
import * as v from 'valibot'
import { TOKEN_FEATURES } from '../protocol/prompt/token-estimate.ts'
import type { Identity } from '../providers/provider.ts'
import type { FitConditions, FittedProfile, Scaling } from '../result/server-pace.ts'
import { asPath } from '../store/files/json-values.ts'
import { isFitted, parseFitted, readProfile } from '../store/profile.ts'
import { fail } from '../support/errors.ts'
import { isJson, isObject, parseJson } from '../support/json.ts'
import { type Share, share, type Time, time } from '../support/quantities.ts'
import { plain } from '../support/text.ts'
import {
  amount,
  flag,
  matching,
  numberWhere,
  positive,
  strict,
  text,
  validate,
  wholeNumber,
} from '../support/validate.ts'
import { type CheckedFault, type Fault, fault } from './fault-options.ts'

export interface Profile extends Scaling {
  tokPerSec: number
  /** Once the model is loaded and a slot is free. */
  ttftMs: Time
  /** Paid when the model is not resident. @default 0 */
  loadMs?: Time
  /** How much each call's speed and TTFT vary, as a standard deviation. @default 0 */
  jitter?: Share
  /** @default 1 */
  seed?: number
  /** How many calls it serves at once. @default 1 */
  slots?: number
}

export const DEFAULT_PROFILE = { tokPerSec: 50, ttftMs: 200 }

/** Give `text`, `json` or `toolCalls`. `text` may go before `toolCalls`. */
export interface Reply {
  /** `includes` tests the last message alone. @default every call */
  when?: { model?: string; includes?: string | RegExp }
  text?: string
  json?: unknown
  toolCalls?: readonly { name: string /** @default what fits the tool's schema */; arguments?: object | string }[]
}

/** Give exactly one of `finals`, `recording` and `profile`. With `replies`, the profile has a default. */
export interface FakeOptions {
  /** Ollama's final objects, or a file of them. They are served verbatim, in order, cycling. */
  finals?: string | object
  /** The path of a recording, whose calls are served at their own chunk times, in order, cycling. */
  recording?: string | URL
  /** Or the path of its file. */
  profile?: Profile | FittedProfile | string | URL
  /** The first that matches a call answers it, at the profile's pace. */
  replies?: readonly Reply[]
  /** The one model that exists. @default those in the finals or the recording; with a profile, any */
  model?: string
  /** 1 is the true pace, and `Infinity` is instant. At any speed but 1, the client-timed metrics are `null`. @default 1 */
  speed?: number
  faults?: readonly Fault[]
  /** What the identity routes say. @default the recording's, else unknown */
  conditions?: Partial<Omit<Identity, 'server'>>
}

const profileSchema = strict({
  tokPerSec: positive,
  ttftMs: time,
  ...v.partial(
    v.object({
      loadMs: time,
      jitter: share,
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
  ).entries,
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

const reply = v.pipe(
  strict(
    v.partial(
      v.object({
        when: strict({
          model: v.optional(text),
          includes: v.optional(
            matching<string | RegExp>('a string or a RegExp', (value) => isRegExp(value) || v.is(text, value)),
          ),
        }),
        text: v.string('must be a string'),
        json: matching<unknown>('a value that JSON can hold', isJson),
        toolCalls: v.pipe(v.array(toolCall, 'must be a list'), v.minLength(1, 'must not be empty.')),
      }),
    ).entries,
  ),
  v.check(
    ({ text, json, toolCalls }) => (json === undefined) !== (text === undefined && !toolCalls),
    'needs one of "text", "json" and "toolCalls".',
  ),
)

const fakeEntries = v.partial(
  v.object({
    finals: v.unknown(),
    recording: v.unknown(),
    profile: v.unknown(),
    replies: v.array(reply, 'must be a list'),
    model: text,
    speed: numberWhere('a number above 0, or Infinity', (speed) => speed > 0),
    faults: v.array(fault, 'must be a list'),
    conditions: strict(
      v.partial(
        v.object({
          digest: v.nullable(text),
          quantization: v.nullable(text),
          serverVersion: v.nullable(text),
          contextLength: v.nullable(wholeNumber(1)),
          gpuShare: v.nullable(numberWhere('a number from 0 to 1', (n) => n >= 0 && n <= 1)),
        }),
      ).entries,
    ),
  }),
).entries

export type CheckedProfile = Profile & { ttftMs: number; loadMs?: number; jitter?: number; fit?: FitConditions }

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

/** `more` are the caller's own options. */
export function checkFake<More>(
  options: More,
  more: v.ObjectEntries,
  caller: string,
): CheckedFake & Omit<More, keyof FakeOptions> {
  const checked = validate(strict({ ...fakeEntries, ...more }), options, caller) as CheckedFake &
    Omit<More, keyof FakeOptions>
  const { finals, recording, replies } = checked
  if (replies && (finals ?? recording) !== undefined)
    fail(`${caller}: "replies" are given at a profile's pace, so they cannot go with "finals" or "recording".`)
  const profile = checked.profile ?? (replies && DEFAULT_PROFILE)
  if ([finals, recording, profile].filter((source) => source !== undefined).length !== 1) {
    fail(
      `${caller}: give exactly one of "finals", "recording" and "profile", as in { profile: { tokPerSec: 50, ttftMs: 200 } }.`,
    )
  }
  return { ...checked, profile: profile === undefined ? undefined : checkProfile(profile, caller) }
}
