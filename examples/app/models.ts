import OpenAI from 'openai'

export const baseURL = process.env.OPENAI_BASE_URL ?? 'http://127.0.0.1:11434/v1'
export const client = new OpenAI({ baseURL, apiKey: process.env.OPENAI_API_KEY ?? 'unused' })

export const CHAT_MODEL = 'smollm2:135m'
export const EMBEDDING_MODEL = 'all-minilm'
