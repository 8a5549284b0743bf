import type { JsonObject } from '../support/json.ts'

/** A request, as far as its dialect cares. The path may lie under any base address. */
export interface WireCall {
  path: string
  body: JsonObject
}
