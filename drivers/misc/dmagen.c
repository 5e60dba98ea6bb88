// SPDX-License-Identifier: GPL-2.0
/*
 * Real DMA by QEMU's "edu" device, for testing whatever counts mappings. It
 * borrows the device from irqgen, which does not use its DMA engine.
 */

#include <linux/delay.h>
#include <linux/dma-mapping.h>
#include <linux/iommu.h>
#include <linux/iopoll.h>
#include <linux/miscdevice.h>
#include <linux/pci.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>
#include <uapi/linux/dmagen.h>

#define EDU_VENDOR		0x1234
#define EDU_DEVICE		0x11e8
#define EDU_DMA_SOURCE		0x80
#define EDU_DMA_DESTINATION	0x88
#define EDU_DMA_COUNT		0x90
#define EDU_DMA_COMMAND		0x98
#define EDU_DMA_RUN		BIT(0)
#define EDU_DMA_TO_MEMORY	BIT(1)
#define EDU_DMA_BUFFER		0x40000
#define EDU_DMA_BITS		28

static int dmagen_transfer(struct device *dev, void __iomem *regs, void *data, bool to_memory)
{
	enum dma_data_direction direction = to_memory ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
	dma_addr_t address = dma_map_single(dev, data, DMAGEN_BYTES, direction);
	u32 command;
	int err;

	if (dma_mapping_error(dev, address))
		return -ENOMEM;

	writeq(to_memory ? EDU_DMA_BUFFER : address, regs + EDU_DMA_SOURCE);
	writeq(to_memory ? address : EDU_DMA_BUFFER, regs + EDU_DMA_DESTINATION);
	writeq(DMAGEN_BYTES, regs + EDU_DMA_COUNT);
	writel(EDU_DMA_RUN | (to_memory ? EDU_DMA_TO_MEMORY : 0), regs + EDU_DMA_COMMAND);
	err = readl_poll_timeout(regs + EDU_DMA_COMMAND, command, !(command & EDU_DMA_RUN),
				 10 * USEC_PER_MSEC, 30 * USEC_PER_SEC);
	dma_unmap_single(dev, address, DMAGEN_BYTES, direction);

	return err;
}

/* Every second transfer brings back what the one before it took. */
static int dmagen_map(struct pci_dev *pdev, u32 count)
{
	void *sent __free(kfree) = kmalloc(DMAGEN_BYTES, GFP_KERNEL);
	void *back __free(kfree) = kzalloc(DMAGEN_BYTES, GFP_KERNEL);
	void __iomem *regs;
	int err;
	u32 i;

	if (!sent || !back)
		return -ENOMEM;

	err = dma_set_mask(&pdev->dev, DMA_BIT_MASK(EDU_DMA_BITS));
	if (err)
		return err;

	regs = pci_iomap(pdev, 0, 0);
	if (!regs)
		return -ENOMEM;

	for (i = 0; !err && i < count; i++) {
		bool to_memory = i % 2;

		if (!to_memory)
			get_random_bytes(sent, DMAGEN_BYTES);
		err = dmagen_transfer(&pdev->dev, regs, to_memory ? back : sent, to_memory);
		if (!err && to_memory && memcmp(sent, back, DMAGEN_BYTES))
			err = -EIO;
		if (!err && fatal_signal_pending(current))
			err = -EINTR;
	}
	pci_iounmap(pdev, regs);

	return err;
}

/* QEMU's IOMMU logs no faults. */
static int dmagen_inject(struct pci_dev *pdev, u32 count)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(&pdev->dev);
	u32 i;

	if (!count)
		return 0;
	if (!domain)
		return -ENXIO;

	pci_info(pdev, "injecting %u I/O page faults\n", count);
	for (i = 0; i < count; i++) {
		report_iommu_fault(domain, &pdev->dev, DMAGEN_FAULT_ADDRESS + 4096UL * i,
				   IOMMU_FAULT_WRITE);
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}

	return 0;
}

static long dmagen_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct pci_dev *pdev __free(pci_dev_put) = pci_get_device(EDU_VENDOR, EDU_DEVICE, NULL);
	struct dmagen_run run;
	int err;

	if (cmd != DMAGEN_IOC_RUN)
		return -ENOTTY;
	if (copy_from_user(&run, (void __user *)arg, sizeof(run)))
		return -EFAULT;
	if (!pdev)
		return -ENODEV;

	/* This keeps the driver bound, and other callers out. */
	err = device_lock_interruptible(&pdev->dev);
	if (err)
		return err;
	err = -ENODEV;
	if (pdev->driver && !strcmp(pdev->driver->name, "irqgen"))
		err = dmagen_map(pdev, run.maps) ?: dmagen_inject(pdev, run.faults);
	device_unlock(&pdev->dev);
	if (err)
		return err;

	strscpy_pad(run.device, pci_name(pdev));
	return copy_to_user((void __user *)arg, &run, sizeof(run)) ? -EFAULT : 0;
}

static const struct file_operations dmagen_fops = {
	.unlocked_ioctl	= dmagen_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

static struct miscdevice dmagen_misc = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= "dmagen",
	.fops	= &dmagen_fops,
	.mode	= 0600,
};

builtin_misc_device(dmagen_misc);
