// Hands the live certificate to the servers that do not reload a mounted Secret. This step writes only the files of
// --cert-dir and the workloads of --restart.

export { deliverLiveCertificate } from './deliver.ts';
