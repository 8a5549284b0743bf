import { existsSync } from 'node:fs'
import * as v from 'valibot'
import { TOKEN_FEATURES } from '../protocol/prompt/token-estimate.ts'
import type { ProviderName } from '../protocol/provider-names.ts'
import type { FittedProfile } from '../result/server-pace.ts'
import { fail } from '../support/errors.ts'
import { asObject, parseJson } from '../support/json.ts'
import { plain } from '../support/text.ts'
import { readText } from './files/text-file.ts'
import { type Format, parseVersioned, readStored, refuseNewer } from './files/versioned.ts'
import { amount, maybeNumber, maybeText, number, openName, remarks } from './schemas.ts'

export const PROFILE_VERSION = 1

const positive = v.pipe(number, v.gtValue(0))
const whole = v.pipe(number, v.integer(), v.minValue(1))

const format: Format<FittedProfile> = {
  noun: 'profile',
  version: PROFILE_VERSION,
  remedy: 'Restore it from version control, or fit it again with `inference-budget profile --out FILE`.',
  schema: v.looseObject({
    formatVersion: number,
    kind: v.literal('profile'),
    tokPerSec: positive,
    ...v.entriesFromList(['ttftMs', 'loadMs'], amount),
    slots: whole,
    ...v.entriesFromList(
      ['promptTokPerSec', 'cachedTokPerSec', 'promptHalvedAt', 'outputHalvedAt'],
      v.optional(positive),
    ),
    ...v.entriesFromList(['sharing', 'jitter', 'seed'], v.optional(amount)),
    smallBatches: v.optional(
      v.array(v.looseObject({ under: whole, tokPerSec: positive, halvedAt: v.optional(positive) })),
    ),
    prefixCache: v.optional(v.boolean()),
    cachedPrompts: v.optional(whole),
    tokens: v.optional(v.looseObject(v.entriesFromList(TOKEN_FEATURES, amount))),
    fit: v.looseObject({
      provider: openName<ProviderName>(),
      ...v.entriesFromList(['model', 'measuredAt'], v.string()),
      ...v.entriesFromList(['server', 'serverVersion', 'digest', 'quantization', 'hardware'], maybeText),
      contextLength: maybeNumber,
      ...v.entriesFromList(['calls', 'promptTokens', 'streams'], amount),
      ...v.entriesFromList(['error', 'machineWait'], v.optional(amount)),
      warnings: v.optional(remarks<'poor-fit' | 'busy-machine'>()),
    }),
  }),
}

/** A hand-written profile has no `formatVersion`, and is validated like any other option. */
export const isFitted = (profile: unknown): boolean => 'formatVersion' in asObject(profile)

export function parseFitted(profile: unknown, name: string): FittedProfile {
  // Check the kind first, since the version number of another kind of file means nothing here.
  if (asObject(profile).kind !== 'profile') fail(`${name} is not a profile. Check the path.`)
  return parseVersioned(format, profile, name)
}

export function readProfile(path: string): unknown {
  const stored = readStored(format, path)
  return isFitted(stored) ? parseFitted(stored, plain(path)) : stored
}

/** Throws if saving a profile at `path` would overwrite another kind of file. A damaged profile may be replaced. */
export function checkReplaceable(path: string): void {
  if (!existsSync(path)) return
  const text = readText(path)
  if (text.trim() && !/"kind"\s*:\s*"profile"/.test(text))
    fail(`${plain(path)} is not a fitted profile, so it was not replaced. Choose another path, or delete it.`)
  refuseNewer(format, parseJson(text), plain(path))
}
