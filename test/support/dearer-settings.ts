// For each setting that has a cost: an API, a request, and the same request made dearer or slower.

import { MARKER, png, text, tool, user } from './requests.ts'

const config = (generationConfig) => ({ generationConfig })
const thinking = (thinkingConfig) => config({ thinkingConfig })
const hosted = (...hostedTools) => ({ hostedTools })
const claudeSearch = (max_uses) => hosted({ type: 'web_search_20260209', name: 'web_search', max_uses })
const image = (detail) => ({ messages: [user([{ type: 'input_image', image_url: png(64, 64), detail }])] })
const geminiImage = { messages: [user([{ inlineData: { mimeType: 'image/png', data: png(64, 64) } }])] }
const tools = [tool('find')]

export const DEARER = [
  ['reasoning.effort', 'chat', { reasoning_effort: 'low' }, { reasoning_effort: 'high' }],
  ['reasoning.effort', 'responses', { reasoning: { effort: 'minimal' } }, {}],
  ['reasoning.effort', 'responses', {}, { reasoning: { effort: 'xhigh' } }],
  ['reasoning.effort', 'messages', { output_config: { effort: 'medium' } }, {}],
  ['reasoning.effort', 'gemini', thinking({ thinkingLevel: 'LOW' }), thinking({ thinkingLevel: 'HIGH' })],
  ['reasoning.mode', 'responses', {}, { reasoning: { mode: 'pro' } }],
  ['thinking', 'messages', {}, { thinking: { type: 'adaptive' } }],
  [
    'thinking',
    'messages',
    { thinking: { type: 'enabled', budget_tokens: 1024 } },
    { thinking: { type: 'enabled', budget_tokens: 2048 } },
  ],
  [
    'thinking',
    'chat',
    { model: 'anthropic/claude-sonnet-4.6' },
    { model: 'anthropic/claude-sonnet-4.6', reasoning_effort: 'high' },
  ],
  ['thinkingBudget', 'gemini', thinking({ thinkingBudget: 0 }), {}],
  [
    'thinkingBudget',
    'gemini',
    thinking({ thinkingBudget: 9000 }),
    { generation_config: { thinking_config: { thinking_budget: -1 } } },
  ],
  ['think', 'ollama', { think: false }, {}],
  ['think', 'ollama', { think: 'low' }, { think: 'high' }],
  ['enable_thinking', 'chat', { chat_template_kwargs: { enable_thinking: false } }, {}],
  ['verbosity', 'chat', { verbosity: 'low' }, {}],
  ['verbosity', 'responses', {}, { text: { verbosity: 'high' } }],
  ['service_tier', 'chat', { service_tier: 'flex' }, {}],
  ['service_tier', 'responses', { service_tier: 'priority' }, { service_tier: 'ultrafast' }],
  ['service_tier', 'gemini', {}, { serviceTier: 'priority' }],
  ['speed', 'messages', {}, { speed: 'fast' }],
  ['inference_geo', 'messages', {}, { inference_geo: 'us' }],
  ['n', 'chat', {}, { n: 2 }],
  ['n', 'gemini', {}, config({ candidateCount: 3 })],
  ['best_of', 'chat', {}, { best_of: 3 }],
  ['max_tokens', 'chat', { max_tokens: 100 }, { max_completion_tokens: 101 }],
  ['max_tokens', 'responses', { max_output_tokens: 100 }, {}],
  ['max_tokens', 'ollama', { options: { num_predict: 100 } }, { options: { num_predict: -1 } }],
  ['max_tokens', 'gemini', config({ maxOutputTokens: 100 }), {}],
  ['paid tool web_search', 'chat', {}, { web_search_options: {} }],
  ['paid tool web_search', 'messages', {}, claudeSearch(1)],
  ['paid tool file_search', 'responses', {}, hosted({ type: 'file_search' })],
  [
    'paid tool code_interpreter',
    'responses',
    hosted({ type: 'shell' }),
    hosted({ type: 'shell' }, { type: 'code_interpreter' }),
  ],
  ['paid tool google_search', 'gemini', { tools }, { tools, ...hosted({ googleSearch: {} }) }],
  ['paid tool google_maps', 'gemini', {}, hosted({ google_maps: {} })],
  ['paid tool plugin web', 'chat', {}, { plugins: [{ id: 'web' }] }],
  ['search_context_size', 'chat', { web_search_options: { search_context_size: 'low' } }, { web_search_options: {} }],
  [
    'search_context_size',
    'responses',
    hosted({ type: 'web_search' }),
    hosted({ type: 'web_search', search_context_size: 'high' }),
  ],
  ['max_uses', 'messages', claudeSearch(2), claudeSearch(5)],
  ['max_uses', 'messages', claudeSearch(2), claudeSearch()],
  ['parallel_tool_calls', 'chat', { tools }, { tools, parallel_tool_calls: false }],
  [
    'parallel_tool_calls',
    'messages',
    { tools },
    { tools, tool_choice: { type: 'auto', disable_parallel_tool_use: true } },
  ],
  ['image detail', 'responses', image('low'), image()],
  ['image detail', 'responses', image('high'), image('original')],
  ['image detail', 'gemini', { ...geminiImage, ...config({ mediaResolution: 'MEDIA_RESOLUTION_LOW' }) }, geminiImage],
  ['server-side history', 'responses', {}, { previous_response_id: 'resp_1' }],
  ['server-side history', 'responses', {}, { conversation: { id: 'conv_1' } }],
  ['num_ctx', 'ollama', { options: { num_ctx: 8192 } }, { options: { num_ctx: 32_768 } }],
  ['keep_alive', 'ollama', {}, { keep_alive: 0 }],
  ['keep_alive', 'ollama', { keep_alive: -1 }, { keep_alive: '24h' }],
  ['keep_alive', 'ollama', { keep_alive: '1h30m' }, { keep_alive: 3600 }],
  ['cache_prompt', 'chat', { model: 'local' }, { model: 'local', cache_prompt: false }],
]

/** A change to any of these is worse in both directions. */
export const FIXED = [
  ['cache marker ttl', 'messages', MARKER, { cache_control: { type: 'ephemeral', ttl: '1h' } }],
  [
    'cache marker ttl',
    'chat',
    { messages: [user([text('Why?', MARKER)])] },
    { messages: [user([text('Why?', { cache_control: { ttl: '1h' } })])] },
  ],
  ['prompt_cache_options.ttl', 'responses', {}, { prompt_cache_options: { ttl: '12h' } }],
  ['prompt_cache_options.mode', 'responses', {}, { prompt_cache_options: { mode: 'explicit' } }],
  ['prompt_cache_retention', 'chat', { prompt_cache_retention: '24h' }, {}],
]
