import type { Dialect } from '../protocol/dialect.ts'
import { generates } from '../protocol/dialects/index.ts'
import type { WireCall } from '../protocol/wire-call.ts'
import type { Server } from '../providers/provider.ts'
import { deepMerge, type JsonObject } from '../support/json.ts'
import type { ModelRequest } from '../workload/request-writer.ts'
import type { Plan } from './plan.ts'

/** A plan, with the properties of its workload that affect every call. */
export type CallPlan = Plan & {
  /** The rows share prefixes on purpose. `'miss'` then keeps the cache on, and uses one cache prefix for all rows. */
  sharesPrefix?: boolean
  /** A row's `maxTokens` is a target length, so the server is asked not to stop early. */
  fillsCaps?: boolean
}

/** Adapts a server's description to a route other than chat, which has no system prompt or chat template. */
export function onRoute(server: Server, dialect: Dialect | undefined): Server {
  if (!dialect) return server
  const cacheSwitch = generates(dialect) ? server.cacheSwitch : undefined
  const extraBody = dialect.provider === server.dialect.provider ? server.extraBody : undefined
  return { ...server, dialect, cacheSwitch, extraBody, builtInSystem: null, preamble: undefined }
}

/** Builds a request in the server's format. The caller adds the cache prefix and removes refused parameters. */
export function buildRequest(plan: CallPlan, server: Server, request: ModelRequest, apiPath: string): WireCall {
  const { model, contextLength, temperature, seed, promptCache, sharesPrefix, given } = plan
  const { dialect, extraBody, cacheSwitch, fillsCap } = server
  const ask = {
    model,
    system: request.system ?? plan.system,
    input: request.input,
    texts: plan.input === undefined ? undefined : [plan.input].flat(),
    maxTokens: Math.min(request.maxTokens ?? plan.maxTokens, given.maxTokens ?? Infinity),
    contextLength,
    temperature: temperature ?? undefined,
    seed: seed ?? undefined,
  }
  const { body, ...address } = dialect.build(ask, apiPath)
  const own: JsonObject = {
    ...body,
    ...extraBody,
    ...cacheSwitch?.(promptCache === 'allow' || sharesPrefix === true),
    ...(plan.fillsCaps && dialect.kind === 'generation' && fillsCap),
  }
  // Servers refuse a request that has both token limits.
  if (plan.body?.max_completion_tokens) own.max_tokens = undefined
  return { ...address, body: deepMerge(own, plan.body ?? {}) }
}
