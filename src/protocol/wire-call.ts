import type { JsonObject } from '../support/json.ts'

/** The parts of a request that a dialect reads or builds. The path may have any base path before the route. */
export interface WireCall {
  path: string
  /** The query string, with its `?`, for requests that this package builds. */
  query?: string
  /** By lower-case name. The AI Gateway takes the model's name in a header. */
  headers?: Record<string, string>
  body: JsonObject
}
