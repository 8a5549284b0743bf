import type { JsonObject } from '../support/json.ts'

/** A request, as far as its dialect cares. The path may lie under any base address. */
export interface WireCall {
  path: string
  /** What a request that we build must have after the path, with its `?`. */
  query?: string
  body: JsonObject
}
