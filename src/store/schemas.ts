// Parts that several stored formats share. They are written out, so that no change to an option can change a format.

import * as v from 'valibot'
import type { ErrorKind } from '../protocol/exchange.ts'
import type { ProviderName } from '../protocol/provider-names.ts'

/** Wide enough for anything measured, and narrow enough that sums and squares stay finite. */
export const number = v.custom<number>((value) => typeof value === 'number' && Math.abs(value) < 1e100)
export const maybeNumber = v.nullable(number)
export const maybeText = v.nullable(v.string())
export const texts = v.array(v.string())

/** One of a set of names that later releases add to, such as a provider's or a warning's. Any name is read. */
export const openName = <Name extends string>() => v.custom<Name>((value) => typeof value === 'string')

export const failureEntries = { kind: openName<ErrorKind>(), message: v.string(), status: v.optional(number) }

/** The conditions that are known without arithmetic, which results and recordings both hold. */
export const knownConditions = {
  provider: openName<ProviderName>(),
  url: maybeText,
  model: maybeText,
  digest: maybeText,
  quantization: maybeText,
  contextLength: maybeNumber,
  gpuShare: maybeNumber,
  server: maybeText,
  serverVersion: maybeText,
  hardware: maybeText,
  mode: v.nullable(v.picklist(['warm', 'cold', 'cold-then-warm'])),
  concurrency: maybeNumber,
  rate: maybeNumber,
  temperature: maybeNumber,
  seed: maybeNumber,
  maxTokens: maybeNumber,
  promptHash: maybeText,
  promptCache: v.nullable(v.picklist(['miss', 'allow'])),
  cachePrefix: v.boolean(),
  adjusted: texts,
  measuredAt: maybeText,
}
