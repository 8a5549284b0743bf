// Parts that several stored formats share.
import * as v from 'valibot'
import { PROVIDER_NAMES } from '../providers/index.ts'
import { MODES } from '../result/types.ts'
import { ERROR_KINDS } from '../transport/exchange.ts'

/** Wide enough for anything measured, and narrow enough that sums and squares stay finite. */
export const number = v.custom<number>((value) => typeof value === 'number' && Math.abs(value) < 1e100)
export const maybeNumber = v.nullable(number)
export const maybeText = v.nullable(v.string())
export const texts = v.array(v.string())

export const failureEntries = { kind: v.picklist(ERROR_KINDS), message: v.string(), status: v.optional(number) }

/** The conditions that are known without arithmetic, which results and recordings both hold. */
export const knownConditions = {
  provider: v.picklist(PROVIDER_NAMES),
  url: maybeText,
  model: maybeText,
  digest: maybeText,
  quantization: maybeText,
  contextLength: maybeNumber,
  gpuShare: maybeNumber,
  server: maybeText,
  serverVersion: maybeText,
  hardware: maybeText,
  mode: v.nullable(v.picklist(MODES)),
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
