// How each provider's prompt cache works, as of December 2026. docs/reference/costs.md lists the sources.

import type { Dialect } from '../dialect.ts'

export interface CacheRules {
  family: 'anthropic' | 'openai' | 'gemini' | 'local'
  /** A `prefix` cache reuses any shared prefix. A `breakpoints` cache reuses only a prefix that ended at a marker. */
  mode: 'prefix' | 'breakpoints' | 'none'
  /** A shorter prefix is not cached. */
  minTokens: number
  /** The price of a cache write, as a multiple of the input price. */
  writeFactor: number
  /** The same for a write with the longer lifetime. */
  longWriteFactor: number
  /** The field that marks a breakpoint on a block, its default lifetime, and how many blocks a read searches before it. */
  marker?: { field: string; ttl: string; lookBack?: number }
  /** The settings that are part of the prefix, by the section that they precede. */
  prefixSettings: { tools?: string[]; system?: string[]; messages?: string[] }
}

const LOCAL: CacheRules = {
  family: 'local',
  mode: 'prefix',
  minTokens: 0,
  writeFactor: 1,
  longWriteFactor: 1,
  prefixSettings: { tools: ['cache_salt', 'num_ctx', 'num_gpu', 'num_thread', 'num_batch'] },
}

const ANTHROPIC: CacheRules = {
  family: 'anthropic',
  mode: 'breakpoints',
  minTokens: 512,
  writeFactor: 1.25,
  longWriteFactor: 2,
  marker: { field: 'cache_control', ttl: '5m', lookBack: 20 },
  prefixSettings: { system: ['speed'], messages: ['tool_choice', 'thinking', 'reasoning.effort', 'the use of images'] },
}

const OPENAI: CacheRules = {
  ...LOCAL,
  family: 'openai',
  minTokens: 1024,
  prefixSettings: {
    tools: ['prompt_cache_key', 'service_tier', 'parallel_tool_calls', 'reasoning.effort', 'verbosity'],
  },
}

const OPENAI_BREAKPOINTS: CacheRules = {
  ...OPENAI,
  mode: 'breakpoints',
  writeFactor: 1.25,
  longWriteFactor: 2.5,
  marker: { field: 'prompt_cache_breakpoint', ttl: '30m' },
}

const GEMINI: CacheRules = {
  ...LOCAL,
  family: 'gemini',
  minTokens: 4096,
  prefixSettings: { tools: ['cached_content'] },
}

/** The first row that matches a model's name applies. A name may have a vendor or region in front. */
const RULES_BY_MODEL: [RegExp, CacheRules][] = [
  [/claude-(opus-4[-.][56]|haiku-4[-.]5)/, { ...ANTHROPIC, minTokens: 4096 }],
  [/claude-(opus-4[-.]7|mythos-preview|3([-.]5)?-haiku)/, { ...ANTHROPIC, minTokens: 2048 }],
  [/claude-(3|opus-4|sonnet-4|sonnet-5(?![-.]\d\b))/, { ...ANTHROPIC, minTokens: 1024 }],
  [/\bclaude-/, ANTHROPIC],
  [/\bgpt-(5\.([6-9]|\d\d)|[6-9]\b)/, OPENAI_BREAKPOINTS],
  [/\b(chat)?gpt-[345]|(^|[/:])o[134]\b/, OPENAI],
  [/\bgemini-2\.5/, { ...GEMINI, minTokens: 2048 }],
  [/\bgemini-/, GEMINI],
]

/** A model that is not in the table takes the rules of a local server. So does every model on Ollama's API. */
export function findCacheRules(
  { kind, provider }: Pick<Dialect, 'kind' | 'provider'>,
  model: string | null,
): CacheRules {
  if (kind !== 'generation') return { ...LOCAL, mode: 'none' }
  const name = provider === 'ollama' ? '' : (model ?? '').toLowerCase()
  return RULES_BY_MODEL.find(([pattern]) => pattern.test(name))?.[1] ?? LOCAL
}

export const isLongLifetime = (ttl: string): boolean => ttl.endsWith('h')
