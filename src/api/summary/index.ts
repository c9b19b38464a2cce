export * from "./summaries.ts";
export {
  createFileWriter,
  type DefaultWriterOptions,
  type FileWriterOptions,
  flush,
  recordIf,
  type Step,
  SummaryWriter,
  setStep,
} from "./writer.ts";
