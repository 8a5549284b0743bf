// The request settings that make a call dearer or slower, as of December 2026. A new setting is one more row.

import { asList, asObject, asText, isObject, type JsonObject } from '../../support/json.ts'
import { toSnakeCase } from '../../support/text.ts'
import { type ContentPart, MARKER_FIELDS, readDetail } from './request-content.ts'

/** A request, as the rows of the table read it. */
export interface SettingSource {
  /** In lower case. */
  model: string
  /** The body's settings by their path in snake case, such as `generation_config.candidate_count`, and `header <name>`. */
  fields: Map<string, unknown>
  body: JsonObject
  tools: JsonObject[]
  parts: ContentPart[]
}

export interface SettingRow {
  name: string
  /** The paths that hold the setting in the different APIs. By default, its name. */
  paths?: string[]
  /** Reads a setting that is not simply the value at one of its paths. */
  read?(source: SettingSource, atPath: unknown): unknown
  /** The known words and their costs. A higher cost is dearer or slower. */
  levels?: Record<string, number>
  /** The cost of any other value, or `NaN` if it has none. */
  cost?(value: unknown): number
  /** What an absent setting amounts to. Without this, adding or dropping the setting is not judged. */
  absent?: unknown | ((model: string, isDropped: boolean) => unknown)
  /** Any change is worse, in either direction. */
  isFixed?: boolean
  /** What the setting costs, where its name does not say. */
  why?: string
}

const ascending = (...words: (string | string[])[]) =>
  Object.fromEntries(words.flatMap((same, cost) => [same].flat().map((word) => [word, cost])))

const asNumber = (value: unknown) => (typeof value === 'number' ? value : Number.NaN)
/** A negative limit is no limit. */
const asLimit = (value: unknown) => (asNumber(value) < 0 ? Infinity : asNumber(value))

const UNIT_SECONDS: Record<string, number> = { h: 3600, m: 60, s: 1, ms: 1e-3, us: 1e-6, ns: 1e-9, '': 1 }

/** A number of seconds, or a Go duration such as `1h30m`. */
function asSeconds(value: unknown): number {
  const text = String(value)
  if (!/^-?(\d+(\.\d+)?([hms]|[mun]s)){0,6}(\d+(\.\d+)?)?$/.test(text)) return Number.NaN
  const terms = [...text.matchAll(/([\d.]+)([a-z]*)/g)]
  const seconds = terms.reduce((total, [, amount, unit = '']) => total + Number(amount) * (UNIT_SECONDS[unit] ?? 1), 0)
  return text.startsWith('-') && seconds > 0 ? Infinity : seconds
}

const PAID_TOOL =
  /^(?:openrouter:)?(web_search|web_fetch|x_search|file_search|code_interpreter|code_execution|shell|image_generation|google_search|google_maps|enterprise_web_search|\w+_ai_search|retrieval|url_context|gateway\.\w+)/

/** The hosted tools that a request offers, each by a name without its version, with its options. */
export function listPaidTools({ model, body, tools }: SettingSource): [name: string, options: JsonObject][] {
  // Gemini names a hosted tool with a key, and the other APIs with a type.
  const named = tools.flatMap((tool): unknown[][] =>
    tool.type ? [[tool.type, tool]] : tool.name ? [] : Object.entries(tool),
  )
  const plugins = asList(body.plugins).filter((plugin) => asObject(plugin).enabled !== false)
  return [
    ...named.map(([name, options]) => [PAID_TOOL.exec(toSnakeCase(String(name)))?.[1], options]),
    ...plugins.map((plugin) => [`plugin ${asObject(plugin).id}`, plugin]),
    [(isObject(body.web_search_options) || model.endsWith(':online')) && 'web_search', body.web_search_options],
  ].flatMap(([name, options]): [string, JsonObject][] => (name ? [[String(name), asObject(options)]] : []))
}

const findSearch = (source: SettingSource) => listPaidTools(source).find(([name]) => name === 'web_search')?.[1]

const DETAIL = ascending('low', 'medium', ['auto', 'high', 'unspecified'], ['original', 'ultra_high'])

/** The highest detail of any image. A value that is not known counts as the highest. */
function readImageDetail({ parts }: SettingSource, forAll: unknown): unknown {
  const details = parts.flatMap(({ media, detail }) =>
    media === 'image' || detail ? (detail ?? readDetail(forAll) ?? 'auto') : [],
  )
  return [...new Set(details)].sort((a, b) => (DETAIL[b] ?? 9) - (DETAIL[a] ?? 9))[0]
}

/** The longest lifetime of any cache marker. */
function readMarkerTtl({ body, tools, parts }: SettingSource): unknown {
  const holders = [body, ...tools, ...parts.flatMap((part) => part.holders)]
  const [anthropic = [], openAi = []] = MARKER_FIELDS.map((field) => holders.map((one) => one[field]).filter(isObject))
  const lifetimes = [
    ...anthropic.map(({ ttl }) => ttl ?? '5m'),
    ...openAi.map(({ ttl }) => ttl ?? asObject(body.prompt_cache_options).ttl ?? '30m'),
  ]
  return lifetimes.sort((a, b) => asSeconds(b) - asSeconds(a))[0]
}

/** Dropping a low effort always counts as a rise, because a model's default can change. */
function defaultEffort(model: string, isDropped: boolean): string {
  if (/claude|gemini/.test(model)) return 'high'
  return /gpt-5\.[1-4]\b/.test(model) && !isDropped ? 'none' : 'medium'
}

/** Gateways turn a reasoning effort for Claude into thinking. */
function readThinking({ model, fields }: SettingSource, atPath: unknown): unknown {
  if (fields.get('thinking.type') === 'disabled') return 'disabled'
  const effort = fields.get('reasoning_effort') ?? fields.get('reasoning.effort') ?? 'none'
  return atPath ?? (model.includes('claude') && effort !== 'none' ? 'enabled' : undefined)
}

/** Keys that route a request to the server that holds its cache. They are judged by how steady they are. */
export const STEADY_SETTINGS = [
  'prompt_cache_key',
  'cache_salt',
  'session_id',
  ...['x-grok-conv-id', 'x-session-affinity', 'x-session-id', 'session_id', 'session-id'].map(
    (name) => `header ${name}`,
  ),
]

/** Ollama reloads a model when one of these differs from the previous call's. */
export const RELOADING_SETTINGS = ['num_ctx', 'num_gpu', 'num_thread', 'num_batch']

const SWITCH = ascending('false', 'true')
const GEMINI_THINKING = 'generation_config.thinking_config'

export const PAID_TOOL_ROW: SettingRow = { name: 'paid tool', levels: SWITCH, absent: false }

export const SETTINGS: SettingRow[] = [
  {
    name: 'reasoning.effort',
    paths: [
      'reasoning_effort',
      'reasoning.effort',
      'output_config.effort',
      'effort',
      'generation_config.thinking_level',
      `${GEMINI_THINKING}.thinking_level`,
      'chat_template_kwargs.reasoning_effort',
    ],
    levels: ascending('none', 'minimal', 'low', 'medium', 'high', 'xhigh', 'max'),
    absent: defaultEffort,
  },
  {
    name: 'reasoning.mode',
    paths: ['reasoning.mode', 'reasoning_mode'],
    levels: ascending('standard', 'pro'),
    absent: 'standard',
  },
  {
    name: 'thinking',
    paths: ['thinking.budget_tokens', 'reasoning.max_tokens', 'thinking.type', 'reasoning.enabled'],
    read: readThinking,
    levels: { disabled: 0, false: 0, true: Infinity, enabled: Infinity, adaptive: Infinity, between_tools: Infinity },
    cost: asLimit,
    absent: (model: string, isDropped: boolean) => isDropped && !model.includes('claude'),
  },
  {
    name: 'thinkingBudget',
    paths: [`${GEMINI_THINKING}.thinking_budget`],
    cost: asLimit,
    absent: (model: string) => (model.includes('2.5-flash-lite') ? 0 : -1),
  },
  { name: 'think', levels: ascending('false', 'low', ['medium', 'true'], 'high', 'max'), absent: true },
  {
    name: 'enable_thinking',
    paths: ['chat_template_kwargs.enable_thinking', 'chat_template_kwargs.thinking', 'enable_thinking'],
    levels: SWITCH,
    // The default is the chat template's, so both switching it on and no longer switching it off count.
    absent: (_model: string, isDropped: boolean) => isDropped,
  },
  {
    name: 'verbosity',
    paths: ['verbosity', 'text.verbosity', 'text_verbosity'],
    levels: ascending('low', 'medium', 'high'),
    absent: 'medium',
  },
  {
    name: 'service_tier',
    levels: ascending(
      'flex',
      ['default', 'auto', 'scale', 'standard', 'standard_only', 'unspecified'],
      ['priority', 'fast'],
      'ultrafast',
    ),
    absent: 'auto',
  },
  { name: 'speed', levels: ascending('standard', 'fast'), absent: 'standard' },
  { name: 'inference_geo', levels: ascending('global', ['us', 'eu']), absent: 'global' },
  {
    name: 'n',
    paths: ['n', 'generation_config.candidate_count'],
    cost: asNumber,
    absent: 1,
    why: 'the number of answers',
  },
  { name: 'best_of', cost: asNumber, absent: 1, why: 'the number of answers' },
  {
    name: 'max_tokens',
    paths: [
      'max_completion_tokens',
      'max_tokens',
      'max_output_tokens',
      'n_predict',
      'options.num_predict',
      'generation_config.max_output_tokens',
    ],
    cost: asLimit,
    absent: -1,
  },
  {
    name: 'search_context_size',
    read: (source) => findSearch(source) && (findSearch(source)?.search_context_size ?? 'medium'),
    levels: ascending('low', 'medium', 'high'),
  },
  {
    name: 'max_uses',
    paths: ['max_tool_calls'],
    read(source, forAll) {
      const uses = listPaidTools(source).map(([, { max_uses }]) => Number(max_uses ?? Infinity))
      const most = Math.min(
        Number(forAll ?? Infinity),
        uses.reduce((total, one) => total + one, 0),
      )
      return uses.length === 0 ? undefined : Number.isFinite(most) ? most : 'unlimited'
    },
    levels: { unlimited: Infinity },
    cost: asNumber,
    why: 'of paid tools',
  },
  {
    name: 'parallel_tool_calls',
    read: ({ body }, atPath) => (asObject(body.tool_choice).disable_parallel_tool_use === true ? false : atPath),
    levels: ascending('true', 'false'),
    absent: true,
    why: 'one tool call at a time takes more rounds',
  },
  { name: 'image detail', paths: ['generation_config.media_resolution'], read: readImageDetail, levels: DETAIL },
  { name: 'cache marker ttl', read: readMarkerTtl, cost: asSeconds, isFixed: true },
  { name: 'prompt_cache_options.ttl', cost: asSeconds, absent: '30m', isFixed: true },
  { name: 'prompt_cache_options.mode', levels: ascending('implicit', 'explicit'), absent: 'implicit', isFixed: true },
  // The default depends on the organization's data retention policy.
  {
    name: 'prompt_cache_retention',
    levels: ascending('default', ['in_memory', 'in-memory'], '24h'),
    absent: 'default',
    isFixed: true,
  },
  {
    name: 'server-side history',
    paths: ['previous_response_id', 'conversation', 'previous_interaction_id'],
    read: (_source, id) => (asText(id) || isObject(id) ? true : undefined),
    levels: SWITCH,
    absent: false,
    why: 'previous_response_id or conversation: that history is billed, and is not in the request',
  },
  ...STEADY_SETTINGS.map((name) => ({
    name,
    levels: { constant: 0, 'varies by run': 1, dropped: 2, 'varies by call': 3 },
    absent: (_model: string, isDropped: boolean) => (isDropped ? 'dropped' : 'varies by run'),
    why: 'it routes a request to its prompt cache',
  })),
  {
    name: 'num_ctx',
    paths: ['options.num_ctx'],
    cost: asNumber,
    absent: 4096,
    why: 'a larger context takes more memory',
  },
  ...RELOADING_SETTINGS.slice(1).map((name) => ({ name, paths: [`options.${name}`], absent: 'default' })),
  { name: 'keep_alive', cost: (value) => -asSeconds(value), absent: '5m', why: 'how long the model stays loaded' },
  { name: 'cache_prompt', levels: ascending('true', 'false'), absent: true },
]

/** Objects whose fields are settings of their own. */
export const SETTING_GROUPS =
  /^(options|generation_config(\.thinking_config)?|reasoning|thinking|text|output_config|chat_template_kwargs|prompt_cache_options)$/

/** Fields that are counted as the prompt, or read by a row's `read`. */
export const PROMPT_FIELDS =
  /^(model|agent|messages|contents?|input|prompt|suffix|context|images|system(_instruction)?|instructions|tools|functions|query|values|documents|texts|requests|plugins|web_search_options|cache_control|(response_|output_|text\.|output_config\.)?format|json_schema|generation_config\.response_(json_schema|schema|mime_type))$/

/** Fields that change neither the cost nor the wait. Streaming is judged by what reaches the user. */
export const NEUTRAL_FIELDS =
  /^(options\.|generation_config\.)?(temperature|top_p|top_k|(random_)?seed|stop(_sequences)?|user|safety_identifier|metadata|labels|store|stream(_options)?|encoding_format)$/
