export { DATASET_FORMATS, readDataset } from './dataset.ts'
export { readTrace } from './trace.ts'
export { TRACE_FORMATS } from './trace-formats.ts'
